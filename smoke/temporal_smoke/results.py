"""What a check can conclude."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    OFF = "off"
    """The feature is switched off, and nothing says that it should be on."""
    SKIPPED = "skipped"
    """The check could not judge. The detail says why."""


@dataclass(frozen=True)
class Result:
    group: str
    name: str
    status: Status
    detail: str
    """What was seen, in a sentence."""
    seconds: float = 0.0
    subject: str = ""
    """Tells apart the results of a check that runs more than once, such as for each kind of queue."""

    @property
    def title(self) -> str:
        return f"{self.name} [{self.subject}]" if self.subject else self.name


class Disproved(Exception):
    """The cluster did not behave as it should."""


class LooksOff(Disproved):
    """The cluster behaves as it does with the feature switched off. A failure only where the feature is expected."""


class CannotJudge(Exception):
    """The check has no verdict here."""


class CannotRun(Exception):
    """No check can run, for a reason that the message gives."""


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Disproved(otherwise)


def require_equal(what: str, seen: object, expected: object) -> None:
    require(seen == expected, f"{what}: expected {expected!r}, got {seen!r}")


def explain(error: BaseException) -> str:
    """An error and its causes on one line. The SDK's outer errors say little by themselves."""
    own = " ".join(str(error).split()) or type(error).__name__
    return f"{own}: {explain(error.__cause__)}" if error.__cause__ else own
