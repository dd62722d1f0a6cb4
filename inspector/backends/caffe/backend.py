"""Caffe as a backend."""

from inspector.backends.base import Backend
from inspector.backends.caffe.reader import READER
from inspector.backends.caffe.rules.dialect import DIALECT
from inspector.lowering.dialects import import_rules

import_rules("inspector.backends.caffe.rules")

BACKEND = Backend("Caffe", (READER,), DIALECT)
