"""The store: one SQLite database with the galleries and the job ledger."""
