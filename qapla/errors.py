"""The one exception that users are meant to read."""


class QaplaError(Exception):
    """A problem that the user can mend. The message names the cause and the cure."""
