"""What the HTML report says besides the rows. It is plain data, so a report outlives the work that it came from."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from inspector.compare.reports.difference import DifferencePicture
from inspector.compare.reports.neighbourhood import Neighbourhood
from inspector.files import stamps_of
from inspector.passes.base import Refusal, Site
from inspector.passes.fold_review import FoldFacts


class File(NamedTuple):
    """A file that the verdict is about. It is hashed only when a page is written."""

    role: str
    path: Path
    stamp: tuple[int, int] | None
    """Its size and its time of change when it was used."""

    @classmethod
    def of(cls, role: str, path: Path) -> "File":
        return cls(role, path.absolute(), stamps_of([path]).get(path))

    def sha256(self) -> str | None:
        """None if it is no longer the file that was used."""
        if self.stamp is None or stamps_of([self.path]).get(self.path) != self.stamp:
            return None
        try:
            with self.path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
        except OSError:
            return None


class End(NamedTuple):
    """An input or an output."""

    model: str
    side: str
    name: str
    dtype: str
    shape: str


class Exhibit(NamedTuple):
    """The pictures of one fault."""

    source: Neighbourhood | None
    converted: Neighbourhood | None
    difference: DifferencePicture | None


class PassRun(NamedTuple):
    """A step without its model."""

    title: str
    nodes: int
    sites: tuple[Site, ...]
    declined: frozenset[str]
    refusals: tuple[Refusal, ...]
    remark: str


class FoldRow(NamedTuple):
    """A fold, with what the check found at its layer."""

    facts: FoldFacts
    status: str = "unchecked"
    local_error: float | None = None


@dataclass(frozen=True)
class Background:
    """The files, samples and steps behind a report, and the pictures of its first faults."""

    date: datetime
    files: tuple[File, ...]
    ends: tuple[End, ...]
    samples: dict[str, str]
    """Each by its name, in words."""
    exhibits: dict[tuple[str, str], Exhibit]
    """By the source tensor and the converted tensor of a row."""
    passes: tuple[PassRun, ...]
    folds: tuple[FoldRow, ...]
    not_folded: tuple[Refusal, ...]
