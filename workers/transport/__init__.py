"""Redis, Celery, and calls to the home node."""
