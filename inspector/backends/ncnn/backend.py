"""ncnn as a backend. We have no rules for its layers, so it can be drawn and be the converted side."""

from inspector.backends.base import Backend, Reader
from inspector.backends.ncnn.layers import DIALECT
from inspector.backends.ncnn.reader import read_ncnn

BACKEND = Backend("ncnn", (Reader(("*.param",), read_ncnn),), DIALECT)
