"""The project file. A change to what it means needs a new `FORMAT`, and a migration from the old one."""

from typing import Annotated, Any

import msgspec

FORMAT = 2
"""Format 1 had no comparisons, one feed file where there is now a list, and an image scale in place of the std."""

Size = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


class _Part(msgspec.Struct, omit_defaults=True, kw_only=True):
    """Defaults are left out of the file."""


class Header(_Part):
    """What every format has."""

    format: int


class Model(_Part):
    """The source, and how it was opened."""

    path: str
    """Relative to the project's folder, with forward slashes, as are the other paths."""
    sha256: str
    weights: str | None = None
    signature: str | None = None
    inputs: dict[str, list[Size | None] | None] = {}
    outputs: list[str] = []


class Converted(_Part):
    """The other tool's model, in a comparison."""

    path: str
    sha256: str
    pins: dict[str, str | None] = {}


class Inputs(_Part):
    """The feed."""

    paths: list[str] = []
    file: str | None = None
    """Format 1 only."""
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    shapes: dict[str, list[Size]] = {}
    image_mean: tuple[float, float, float] = (0, 0, 0)
    image_std: tuple[float, float, float] = (255, 255, 255)
    image_scale: float | None = None
    """Format 1 only."""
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
    fixes: list[str] = []
    """The sites of a repair, which are found and proven again."""


class Project(Header):
    """The whole file."""

    source: Model
    target: str
    steps: list[Choices]
    planned: list[str]
    disabled: list[str] = []
    fp16: bool = False
    feed: Inputs = msgspec.field(default_factory=Inputs)
    tolerance: Annotated[float, msgspec.Meta(gt=0)] | None = None
    converted: Converted | None = None


def migrated(project: Project) -> Project:
    """From any earlier format."""
    if project.format == 1 and (file := project.feed.file) is not None:
        project.feed.paths, project.feed.file = [file], None
    if scale := project.feed.image_scale:
        project.feed.image_std, project.feed.image_scale = (1 / scale, 1 / scale, 1 / scale), None
    return project
