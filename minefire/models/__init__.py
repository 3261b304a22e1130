"""The detectors, their layers and their losses."""
