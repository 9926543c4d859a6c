"""Both ends of the link between a server and a joined computer. See `docs/devices.md`."""
