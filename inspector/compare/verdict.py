"""The verdict, and the doubts that keep it from being a match."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Verdict = Literal["match", "mismatch", "incomplete"]
Status = Literal["ok", "fault", "inherited", "unchecked"]


class Reason(StrEnum):
    """Why something was not shown to be right."""

    NOT_RUN = "not-run"
    UNSUPPORTED = "unsupported"
    NO_FRAMEWORK = "no-framework"
    OUTPUT = "output-not-compared"
    WHOLE_RUN = "does-not-run"
    RUNTIME = "runtime-fault"
    HIDDEN = "hidden"
    DRIFT = "drift"
    RANGES = "ranges-need-data"
    EDIT = "edit-in-body"
    SAMPLE = "sample-left-out"
    BLIND = "blind-sample"
    BRANCH = "branch-not-taken"
    ORDER = "ends-reordered"
    CEILING = "ceiling-not-reached"


@dataclass(frozen=True)
class Doubt:
    """What was not shown, and how to show it."""

    reason: Reason
    text: str
    tensor: str | None = None
    """The source tensor that it is about."""
    layer: str | None = None
    """The source tensor that ends the layer in doubt, if that is another."""

    @property
    def question(self) -> tuple[Reason, str | None]:
        """The same on two samples that leave the same thing unshown, even if for different reasons."""
        return self.reason, self.text if self.reason is Reason.BRANCH else self.layer or self.tensor

    @property
    def is_about_the_sample(self) -> bool:
        """Such a doubt is gone once another sample is free of it."""
        return self.reason in (Reason.BLIND, Reason.BRANCH, Reason.CEILING)


def verdict_of(statuses: Iterable[Status], doubts: Iterable[Doubt]) -> Verdict:
    """The one place where a verdict is made."""
    statuses = set(statuses)
    if "fault" in statuses:
        return "mismatch"
    return "incomplete" if any(doubts) or not statuses - {"unchecked"} else "match"
