"""Paddle as a backend."""

from inspector.backends.base import Backend
from inspector.backends.paddle.reader import READER
from inspector.backends.paddle.rules.dialect import DIALECT
from inspector.lowering.dialects import import_rules

import_rules("inspector.backends.paddle.rules")

BACKEND = Backend("Paddle", (READER,), DIALECT)
