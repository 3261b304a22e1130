"""The status page and the HTTP API behind it."""
