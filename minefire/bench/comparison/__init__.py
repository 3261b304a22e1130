"""Accuracy and speed beside Ultralytics, which is called the peer."""
