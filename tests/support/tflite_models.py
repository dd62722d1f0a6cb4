"""TFLite files, made by TensorFlow's converter."""

import contextlib
import io

import numpy as np

KINDS = ("float", "float16", "dynamic", "int8", "int16")


def small_net(slope=0.2):
    import keras

    layers = keras.layers
    keras.utils.set_random_seed(0)
    x = image = keras.Input((12, 10, 3), name="image")
    x = layers.Conv2D(16, (3, 2), 2, "same", activation="relu", bias_initializer="random_normal")(x)
    x = x + layers.LeakyReLU(slope)(layers.DepthwiseConv2D(3, padding="same")(x))
    x = layers.Conv2DTranspose(8, 3, 2, "same", bias_initializer="random_normal")(x)
    x = layers.Flatten()(layers.AveragePooling2D(3, 2, "same")(x))
    return keras.Model(image, layers.Dense(6, activation="tanh")(x))


def samples(shape, count=40):
    return np.random.default_rng(0).standard_normal((count, *shape)).astype(np.float32)


def converted(function, shape, path, kind="float", spread=1, flex=False):
    """`spread` scales the inputs that it is calibrated on."""
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    concrete = tf.function(lambda image: function(image)).get_concrete_function(tf.TensorSpec(shape, name="image"))
    converter, sets = (
        tf.lite.TFLiteConverter.from_concrete_functions([convert_variables_to_constants_v2(concrete, False)]),
        tf.lite.OpsSet,
    )
    if kind != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if kind.startswith("int"):
        converter.representative_dataset = lambda: ([each * spread] for each in samples([size or 1 for size in shape]))
    if kind == "int16":
        converter.target_spec.supported_ops = [sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8]
    if flex:
        converter.target_spec.supported_ops = [sets.TFLITE_BUILTINS, sets.SELECT_TF_OPS]
    with contextlib.redirect_stdout(io.StringIO()):
        path.write_bytes(converter.convert())
    return path


def run_litert(path, array):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    interpreter.resize_tensor_input(index := interpreter.get_input_details()[0]["index"], array.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]
