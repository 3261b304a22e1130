"""Data augmentation. Nothing here touches `val` or `test`."""
