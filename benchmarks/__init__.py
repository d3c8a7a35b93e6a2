"""Accuracy and speed beside the peers. Run them with `make bench`."""
