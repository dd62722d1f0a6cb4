"""NNIR as a backend."""

from inspector.backends.base import Backend
from inspector.backends.nnir.reader import READER
from inspector.backends.nnir.rules.dialect import DIALECT
from inspector.lowering.dialects import import_rules

import_rules("inspector.backends.nnir.rules")

BACKEND = Backend("NNIR", (READER,), DIALECT, is_read_back=True)
