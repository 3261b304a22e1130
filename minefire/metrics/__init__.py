"""mAP, operating points and the scene bootstrap."""
