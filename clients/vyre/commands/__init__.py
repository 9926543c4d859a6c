"""One file for each word after `vyre`. `vyre.cli` says what a file defines."""
