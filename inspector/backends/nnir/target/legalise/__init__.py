"""The pass that rewrites what NNIR lacks, or would run wrongly, in ops that it has."""

from dataclasses import replace
from functools import partial

from inspector.backends.nnir.format import survives_generation
from inspector.backends.nnir.target.legalise import arithmetic, moving, resizing, windows
from inspector.graph.nodes import attribute
from inspector.passes.base import Pass
from inspector.passes.legalise import clipping
from inspector.passes.legalise.average_as_conv import average_as_conv
from inspector.passes.legalise.prelu import prelu
from inspector.passes.legalise.spelling import FUSED_OPS, find_spellings
from inspector.passes.legalise.tanh import tanh

_fine_slope = replace(
    prelu,
    ops=("LeakyRelu",),
    explanation="The generator would round its slope to six decimals, so the slope becomes a weight.",
    when=lambda constants, node: not survives_generation(attribute(node, "alpha", 0.01)),
)

_SPELLINGS = (
    prelu,
    _fine_slope,
    tanh,
    clipping.clip,
    clipping.hard_sigmoid,
    clipping.extreme,
    clipping.absolute,
    average_as_conv,
    *windows.SPELLINGS,
    *arithmetic.SPELLINGS,
    *moving.SPELLINGS,
    resizing.resize,
    FUSED_OPS,
)

PASS = Pass(
    "legalise",
    "Legalise for NNIR",
    "Rewrites the ops that NNIR lacks, and the windows that its runtime would misread, in ops that it has.",
    partial(find_spellings, _SPELLINGS),
)
