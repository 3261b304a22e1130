"""Changes to training images. Nothing here touches `val` or `test`."""
