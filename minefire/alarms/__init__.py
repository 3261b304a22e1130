"""Detections over time in, alarms out."""
