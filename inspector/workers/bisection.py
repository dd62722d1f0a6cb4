"""One broken layer fails a whole run, so a worker halves the list of tensors until that one stands alone."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from inspector.workers.results import Results


class CannotRun(Exception):
    """The runtime refused the model or its inputs. Nothing else may count against a layer."""

    def __init__(self, reason: str, is_models_fault: bool) -> None:
        super().__init__(reason)
        self.is_models_fault = is_models_fault


def collect(
    results: Results,
    fetch: list[str],
    run: Callable[[list[str]], Mapping[str, Any]],
    downstream: Callable[[str], Iterable[str]],
) -> None:
    """`fetch` is in running order."""
    fetch = [name for name in fetch if name not in results.failures]
    try:
        for name, tensor in run(fetch).items() if fetch else ():
            results.add(name, tensor)
    except CannotRun as error:
        if len(fetch) > 1:
            collect(results, fetch[: len(fetch) // 2], run, downstream)
            collect(results, fetch[len(fetch) // 2 :], run, downstream)
            return
        results.failures[fetch[0]] = (str(error), error.is_models_fault)
        for name in downstream(fetch[0]):
            results.failures.setdefault(name, (f"it needs {fetch[0]}, where {error}", False))


def run_whole(results: Results, whole: Callable[[], Mapping[str, Any]], has_cuts: bool) -> None:
    """Asking for inner tensors changes which kernels run, so the outputs that count are those of the untouched file.

    With inner tensors fed, its numbers are of no use, but it must still run.
    """
    try:
        for name, tensor in whole().items() if results.as_written else ():
            if name in results.arrays and not has_cuts:
                results.add(name, tensor)
    except CannotRun as error:
        results.whole_run_error = str(error)
