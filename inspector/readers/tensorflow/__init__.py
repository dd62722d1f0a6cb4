"""Read TensorFlow models. A GraphDef is read without importing TensorFlow."""

from pathlib import Path

from google.protobuf.message import DecodeError

from inspector.engines import TENSORFLOW, Runnable
from inspector.errors import InspectorError
from inspector.readers.source import Source
from inspector.readers.tensorflow.graph import build_model
from inspector.readers.tensorflow.interface import settle_inputs
from inspector.readers.tensorflow.schema import GraphDef


def read_graph_def(path: Path) -> Source:
    try:
        graph_def = GraphDef.FromString(path.read_bytes())
    except DecodeError as error:
        raise InspectorError("it is not a TensorFlow GraphDef, or it is cut short.") from error
    return Source(path, "TensorFlow", build_model(graph_def), Runnable(TENSORFLOW, path), settle_inputs)
