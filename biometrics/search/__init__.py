"""A gallery in memory, and the questions put to it: search, verify, enroll and dedup."""
