"""Backup files: a tar archive of a home, compressed with gzip and encrypted with age."""
