"""What commands share: calling tools, reading input and printing."""
