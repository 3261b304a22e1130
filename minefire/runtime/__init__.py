"""Fetching, loading and running a bundle."""
