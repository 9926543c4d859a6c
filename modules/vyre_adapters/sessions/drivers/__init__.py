"""One state machine for each protocol that providers speak. None of them does any I/O."""
