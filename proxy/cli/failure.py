"""An expected failure of a command."""


class Failure(Exception):
    """Shown as one short message, not as a traceback."""
