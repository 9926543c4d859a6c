"""The Python client and the `vyre` command."""
