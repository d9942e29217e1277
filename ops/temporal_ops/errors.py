"""The errors that users see. Each names its cause and its cure, and carries the exit code."""


class OpsError(Exception):
    """An operation or a check failed."""

    exit_code = 1


class Refused(OpsError):
    """Bad input or an unsafe change. Nothing was touched."""

    exit_code = 2


class Unreachable(OpsError):
    """A server or database did not answer."""
