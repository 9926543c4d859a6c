"""Git. The program runs only in the sandbox; `remote` speaks its protocol under a permit."""
