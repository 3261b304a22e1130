"""The demo data: generated scenes as a labelled set and as clips."""
