"""Freeze keras.applications models for the benchmark: random weights, and batch norms that do real work."""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def freeze(name: str, path: Path) -> None:
    keras.utils.set_random_seed(0)
    model, random = getattr(keras.applications, name)(weights=None), np.random.default_rng(0)
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in norms:
        layer.momentum = 0.0
        layer.gamma.assign(random.uniform(0.6, 1.4, layer.gamma.shape))
        layer.beta.assign(random.uniform(-0.3, 0.6, layer.beta.shape))
    # Statistics measured on a batch keep activations alive through the whole depth, as training would.
    model(random.standard_normal((2, *model.input_shape[1:])).astype("f"), training=True)
    function = tf.function(lambda image: model(image, training=False))
    concrete = function.get_concrete_function(tf.TensorSpec(model.input_shape, name="image"))
    path.write_bytes(convert_variables_to_constants_v2(concrete).graph.as_graph_def().SerializeToString())


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        freeze(Path(argument).stem, Path(argument))
