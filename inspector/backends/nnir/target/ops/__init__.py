"""How each op of a legalised step is written."""

from inspector.backends.nnir.target.ops import (
    arithmetic,  # noqa: F401 (writers)
    moving,  # noqa: F401 (writers)
    ssd,  # noqa: F401 (writers)
    windows,  # noqa: F401 (writers)
)
from inspector.backends.nnir.target.ops.registry import WRITERS

__all__ = ["WRITERS"]
