"""Draws mine roadways, flames, smoke and lights."""
