"""Measures minefire beside Ultralytics, in one run on one machine."""
