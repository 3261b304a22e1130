"""Types and helpers that every other package shares."""
