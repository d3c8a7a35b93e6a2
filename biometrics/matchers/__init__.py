"""Matchers: the only code that knows one modality from another."""
