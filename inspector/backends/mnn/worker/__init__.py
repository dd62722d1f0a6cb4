"""Converts to MNN and runs it. Imported in a worker process only.

Only its native modules are used. Importing `MNN.tools` would install a usage logger and contact a remote host.
"""

from inspector.backends.mnn.worker.converting import convert, onnx_ops
from inspector.backends.mnn.worker.running import capture

__all__ = ["capture", "convert", "onnx_ops"]
