"""Tries what a workspace or a node depends on, and says how to mend what fails."""
