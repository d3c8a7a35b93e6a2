"""Computation on bytes and arrays. Knows no database, queue or terminal."""
