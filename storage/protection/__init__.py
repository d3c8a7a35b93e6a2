"""The audit log, erasure, checks and backups."""
