"""The node: cameras, outputs, model updates and the status page."""
