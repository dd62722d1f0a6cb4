"""The decorator that registers how an op is written."""

from collections.abc import Callable

import onnx_ir as ir

from inspector.backends.nnir.target.draft import Draft
from inspector.errors import Refused

Writer = Callable[[Draft, ir.Node], None]
WRITERS: dict[tuple[str, str], Writer] = {}


def writes(ops: str, domain: str = "") -> Callable[[Writer], Writer]:
    def register(writer: Writer) -> Writer:
        WRITERS.update({(domain, op): writer for op in ops.split()})
        return writer

    return register


def require(is_met: bool, lack: str) -> None:
    if not is_met:
        raise Refused(f"NNIR {lack}, and the legalise pass has not rewritten it")
