"""Fits the confirmation and its thresholds to clips."""
