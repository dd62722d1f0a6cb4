"""How each op of a legalised step is written."""

from inspector.targets.nnir.ops import arithmetic, moving, ssd, windows  # noqa: F401 (writers)
from inspector.targets.nnir.ops.registry import WRITERS

__all__ = ["WRITERS"]
