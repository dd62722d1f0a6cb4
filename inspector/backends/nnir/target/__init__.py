"""The NNIR target, for AMD MIVisionX."""

from inspector.backends.nnir.target import legalise, whole_layers
from inspector.backends.nnir.target.writing import problems, write
from inspector.backends.read_back import read_back
from inspector.backends.target import Target
from inspector.passes import plan_memory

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
TARGETS = (TARGET,)
