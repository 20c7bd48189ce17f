"""The one exception that users are meant to read."""


class QaplaError(Exception):
    """A problem that the user can fix. The message gives the cause and the fix."""
