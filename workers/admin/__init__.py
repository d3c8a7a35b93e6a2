"""Status, backups, exports and the demo."""
