"""Sends drafts to a labelling tool, and takes confirmed labels back."""
