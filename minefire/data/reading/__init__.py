"""Reads labelled images from a folder or a zip, in any supported format."""
