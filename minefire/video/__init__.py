"""Turns cameras and recordings into frames."""
