"""One package for each area of the app. Each defines `area`, and is found by being here."""
