"""Accuracy measures on labelled samples, and their report."""
