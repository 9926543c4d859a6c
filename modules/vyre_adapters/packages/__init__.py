"""Modules that come in other packages: finding them, and what they declare."""
