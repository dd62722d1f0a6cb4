"""The NNIR target, for AMD MIVisionX."""

from inspector.passes import plan_memory
from inspector.targets.base import Target
from inspector.targets.nnir import legalise, whole_layers
from inspector.targets.nnir.writing import problems, write
from inspector.targets.read_back import read_back

TARGET = Target(
    "nnir",
    "",
    write,
    read_back,
    problems,
    before_lowering=(whole_layers.PASS,),
    legalising=(legalise.PASS,),
    closing=(plan_memory.IN_BYTES,),
    needs_static_shapes=True,
)
