"""OpenVINO as a backend. We have no rules for its ops, so it can be drawn and be the converted side."""

from inspector.backends.base import Backend, Reader
from inspector.backends.openvino.kinds import DIALECT
from inspector.backends.openvino.reader import read_openvino

BACKEND = Backend("OpenVINO", (Reader(("*.xml",), read_openvino),), DIALECT)
