"""PyTorch as a backend."""

from inspector.backends.base import Backend, Reader
from inspector.backends.pytorch.reader import read_program
from inspector.backends.pytorch.rules.dialect import DIALECT
from inspector.lowering.dialects import import_rules

import_rules("inspector.backends.pytorch.rules")

BACKEND = Backend("PyTorch", (Reader(("*.pt2",), read_program),), DIALECT)
