"""Workers, their supervisor, logs and metrics."""
