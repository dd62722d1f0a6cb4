"""ONNX as a backend. Its ops are also those that the passes work on."""

from inspector.backends.base import Backend
from inspector.backends.onnx import equivalents
from inspector.backends.onnx.advice import ADVICE
from inspector.backends.onnx.kinds import CONTRIB_KINDS, KINDS
from inspector.backends.onnx.reader import READER
from inspector.backends.onnx.runtime import runner_of
from inspector.graph.kinds import declare_kinds
from inspector.graph.settings import declare_equivalents
from inspector.passes import prune

declare_kinds("", KINDS)
declare_kinds("com.microsoft", CONTRIB_KINDS)
declare_equivalents("", equivalents.UNLISTED)
declare_equivalents("com.microsoft", equivalents.CONTRIB)

BACKEND = Backend(
    "ONNX",
    (READER,),
    lowering=(prune.PASS,),
    run_edited=runner_of,
    export_target="onnx",
    advice=ADVICE,
)
