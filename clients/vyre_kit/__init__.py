"""For authors of modules: a first package, a check, and a real Space for their tests."""
