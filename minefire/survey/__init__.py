"""Tells from a site's fire-free recordings what each camera would see, and how often it would be wrong."""
