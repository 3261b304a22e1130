"""The nodes as seen from the workspace: their state, and what their operators marked."""
