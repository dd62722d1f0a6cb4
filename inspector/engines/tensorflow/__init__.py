"""Everything that needs TensorFlow itself. Imported in a worker process only."""

from inspector.engines.tensorflow.running import capture

__all__ = ["capture"]
