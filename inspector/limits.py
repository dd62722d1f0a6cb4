"""How large a model may be. Each is far above real models, and a file past one is refused before it costs anything."""

import math
from collections.abc import Iterable

from inspector.errors import InspectorError

MAX_NODES = 500_000
MAX_NESTING = 16
"""Of If and Loop bodies."""
MAX_CALL_DEPTH = 64
MAX_RANK = 32
MAX_ELEMENTS = 2**32
MAX_UNSTORED_BYTES = 2**31
"""By how much the weights may outgrow the files, as a constant that repeats one value does."""


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise InspectorError(f"it has {count:,} nodes, and the limit is {MAX_NODES:,}.")


def check_shape(name: object, shape: Iterable[object]) -> None:
    """Sizes that are not known count as 1. So does 0, since the other sizes would still overflow an array's."""
    dims = list(shape)
    if len(dims) > MAX_RANK:
        raise InspectorError(f"{name} has {len(dims)} axes, and the limit is {MAX_RANK}.")
    if math.prod(max(dim, 1) for dim in dims if isinstance(dim, int)) > MAX_ELEMENTS:
        raise InspectorError(f"{name} has the shape {dims}, and the limit is 2^32 elements.")
