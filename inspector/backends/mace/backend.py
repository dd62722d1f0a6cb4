"""MACE as a backend."""

from inspector.backends.base import Backend
from inspector.backends.mace.reader import READER
from inspector.backends.mace.rules.dialect import DIALECT
from inspector.lowering.dialects import import_rules

import_rules("inspector.backends.mace.rules")

BACKEND = Backend("MACE", (READER,), DIALECT, is_read_back=True)
