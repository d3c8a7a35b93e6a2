"""Galleries, subjects, samples, and what is fitted to them."""
