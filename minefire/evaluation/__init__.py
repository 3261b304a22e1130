"""Scores and reports for exported models."""
