"""Which colour an op gets. Each is a middle tone, which shows in both themes."""

import functools

from inspector.graph.kinds import WEIGHTED, Kind

_FAMILIES = (
    ("#0e9384", Kind.NORM),
    ("#3f74f0", WEIGHTED),
    ("#3f9b2f", Kind.POOL | Kind.REDUCTION),
    ("#7a5af8", Kind.ACTIVATION | Kind.SOFTMAX),
    ("#e2711d", Kind.TRANSPOSE),
    ("#a1785a", Kind.RESHAPE | Kind.MOVE | Kind.JOIN | Kind.RESAMPLING | Kind.MEASURE | Kind.CAST),
    ("#d63a8f", Kind.CONTROL),
    ("#a3acbb", Kind.COPY | Kind.CONSTANT),
)
_ARITHMETIC = "#6b7a93"


@functools.cache
def family_colour(kind: Kind) -> str:
    return next((colour for colour, kinds in _FAMILIES if kind & kinds), _ARITHMETIC)
