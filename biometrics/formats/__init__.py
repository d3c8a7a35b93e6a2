"""Readers and writers of the files that samples come in."""
