"""Prediction layers, and the decoding of their outputs to boxes."""
