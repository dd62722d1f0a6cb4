"""TensorFlow and Keras as a backend."""

from inspector.backends.base import Backend
from inspector.backends.tensorflow import calls, fuse_atrous, switches
from inspector.backends.tensorflow.reader import READERS
from inspector.backends.tensorflow.rules.dialect import DIALECT
from inspector.lowering.dialects import import_rules
from inspector.passes import lower
from inspector.passes.prune import pruning

import_rules("inspector.backends.tensorflow.rules")

BACKEND = Backend(
    "TensorFlow, Keras",
    READERS,
    DIALECT,
    lowering=(pruning(switches.find, call_of=calls.call_of), fuse_atrous.PASS, lower.PASS),
)
