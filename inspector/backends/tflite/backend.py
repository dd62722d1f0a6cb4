"""TensorFlow Lite as a backend."""

from inspector.backends.base import Backend, Choice, ModelFile, Reader
from inspector.backends.tflite.advice import ADVICE
from inspector.backends.tflite.floats import ready_for_floats
from inspector.backends.tflite.rules.dialect import DIALECT
from inspector.lowering.dialects import import_rules
from inspector.progress import Progress

import_rules("inspector.backends.tflite.rules")


def _read(choice: Choice, progress: Progress) -> ModelFile:
    from inspector.backends.tflite.reader import read_tflite  # LiteRT's schema would slow every other start

    return read_tflite(choice)


BACKEND = Backend(
    "TFLite",
    (Reader(("*.tflite",), _read, takes_signature=True),),
    DIALECT,
    ready_for_floats=ready_for_floats,
    advice=ADVICE,
)
