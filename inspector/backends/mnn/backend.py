"""MNN as a backend."""

from inspector.backends.base import Backend, Choice, ModelFile, Reader
from inspector.backends.mnn.runtime import why_unavailable
from inspector.errors import InspectorError
from inspector.progress import Progress


def _read(choice: Choice, progress: Progress) -> ModelFile:
    if missing := why_unavailable():
        raise InspectorError(missing)
    from inspector.backends.mnn.reader import read_mnn  # it needs the extra

    return read_mnn(choice.path)


BACKEND = Backend("MNN", (Reader(("*.mnn",), _read),), roles=("converted",), is_drawn=False)
