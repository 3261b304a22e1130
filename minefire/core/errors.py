"""Errors that a user can fix."""


class MinefireError(Exception):
    """An error that names the file, the cause and the fix. It is printed without a traceback."""


class TransientError(MinefireError):
    """A fault that may pass by itself, such as a server that does not answer. Worth a retry."""
