"""Real parts for tests to use. Every file here is a pytest plugin, and may define fixtures."""
