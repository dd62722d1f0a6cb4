"""MNN as a backend. We have no rules for its ops, so it can be drawn, be the converted side, and be a target."""

from inspector.backends.base import Backend, Reader
from inspector.backends.mnn.codes import learn_scales
from inspector.backends.mnn.kinds import DIALECT
from inspector.backends.mnn.reader import read_mnn

BACKEND = Backend("MNN", (Reader(("*.mnn",), read_mnn),), DIALECT, ready_for_floats=learn_scales)
