"""The nodes as seen from home: their state, and what their operators marked."""
