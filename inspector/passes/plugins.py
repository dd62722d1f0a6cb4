"""Users' own passes, from the entry points of installed packages."""

import functools
from importlib.metadata import EntryPoint, entry_points

from inspector.graph.editor import Scope
from inspector.passes.base import Findings, Pass

GROUP = "graph_inspector.passes"


@functools.cache
def installed_passes() -> tuple[Pass, ...]:
    return tuple(map(_load, sorted(entry_points(group=GROUP), key=lambda entry: entry.name)))


def _load(entry: EntryPoint) -> Pass:
    """One that cannot be loaded stays in the list, and shows as a failed pass."""
    try:
        found = entry.load()
        if not isinstance(found, Pass):
            raise TypeError(f"{entry.value} is not an inspector.Pass")
        return found
    except Exception as error:
        cause = error

        def fail(scope: Scope) -> Findings:
            raise cause

        return Pass(entry.name, entry.name, f"A pass from {entry.value} that could not be loaded.", fail)
