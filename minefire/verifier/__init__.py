"""Trains and exports the verifier, a second and larger detector that checks the first one's candidates."""
