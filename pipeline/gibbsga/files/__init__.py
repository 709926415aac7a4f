"""Readers of the files that users bring: instances and logs."""
