"""The project file. A change to what it means needs a new `FORMAT`, and a migration from the old one."""

from typing import Annotated, Any

import msgspec

FORMAT = 1

Size = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


class _Part(msgspec.Struct, omit_defaults=True, kw_only=True):
    pass


class Header(_Part):
    """What every format has."""

    format: int


class Model(_Part):
    path: str
    """Relative to the project's folder, with forward slashes, as are the other paths."""
    sha256: str
    weights: str | None = None
    signature: str | None = None
    inputs: dict[str, list[Size | None] | None] = {}
    outputs: list[str] = []


class Inputs(_Part):
    file: str | None = None
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    shapes: dict[str, list[Size]] = {}
    image_mean: tuple[float, float, float] = (0, 0, 0)
    image_scale: float | None = None
    image_is_bgr: bool = False


class Choices(_Part):
    """One step."""

    name: str
    nodes: int
    """How many it left, to tell whether a replay went the same way."""
    declined: list[str] = []
    skipped: bool = False
    settings: dict[str, Any] | None = None
    """Of an edit."""


class Project(Header):
    source: Model
    target: str
    steps: list[Choices]
    planned: list[str]
    disabled: list[str] = []
    fp16: bool = False
    feed: Inputs = msgspec.field(default_factory=Inputs)
    tolerance: Annotated[float, msgspec.Meta(gt=0)] | None = None
