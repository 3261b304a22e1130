"""Errors that a user can mend."""


class MinefireError(Exception):
    """Names the file, the cause and the fix. The command line prints it without a traceback."""


class TransientError(MinefireError):
    """A fault that may pass by itself, such as a server that does not answer. Worth a retry."""
