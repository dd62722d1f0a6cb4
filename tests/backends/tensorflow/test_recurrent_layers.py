"""Keras's recurrent layers over their options, against Keras at other lengths and batch sizes than the traced ones."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from hypothesis import settings
from oracle import Exported, run_onnx

from inspector import Conversion

FEATURES = 3
ACTIVATIONS = ["tanh", "tanh", "relu", "sigmoid", "softsign", "hard_sigmoid", "linear", "elu", "softplus"]
FORMATS = [(keras, "model.keras"), (tf_keras, "model.h5"), (keras, "saved"), (tf_keras, "saved")]
OPS = {"LSTM": "LSTM", "GRU": "GRU", "SimpleRNN": "RNN"}


def converted(folder, model, name, random):
    model.set_weights([random.uniform(-0.6, 0.6, each.shape) for each in model.get_weights()])
    if name == "saved":
        specs = [tf.TensorSpec(each.shape, each.dtype, f"x{index}") for index, each in enumerate(model.inputs)]
        module = tf.Module()
        module.weights = [each if isinstance(each, tf.Variable) else each.value for each in model.variables]

        def call(*inputs):
            results = tf.nest.flatten(model(list(inputs) if len(inputs) > 1 else inputs[0]))
            return {f"y{index}": each for index, each in enumerate(results)}

        serve = tf.function(call, autograph=False).get_concrete_function(*specs)
        tf.saved_model.save(module, str(folder / name), serve)
    else:
        model.save(folder / name)
    conversion = Conversion(folder / name)
    conversion.run_all()
    return Exported.of(conversion, folder / "out.onnx")


def assert_as_keras(exported, model, *inputs):
    got = run_onnx(exported.path, {f"x{index}": each for index, each in enumerate(inputs)})
    expected = tf.nest.flatten(model([tf.constant(each) for each in inputs] if len(inputs) > 1 else inputs[0]))
    for have, want in zip(got.values(), expected, strict=True):
        assert have.shape == want.shape
        np.testing.assert_allclose(have, want, rtol=0, atol=1e-5 * max(1, np.abs(want).max()))


@pytest.mark.parametrize("seed", range(max(12, settings.default.max_examples // 4)))
def test_properties_of_a_drawn_layer(tmp_path, seed):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    (library, name), kind, units = FORMATS[seed % 4], list(OPS)[seed % 3], pick(1, 2, 4, 5)
    flags = ["use_bias", "go_backwards", "return_sequences", "return_state", *(["reset_after"] * (kind == "GRU"))]
    options = {flag: pick(False, True) for flag in flags} | {"activation": pick(*ACTIVATIONS), "dropout": pick(0, 0.2)}
    if kind != "SimpleRNN":
        options["recurrent_activation"] = pick("sigmoid", "sigmoid", "hard_sigmoid", "tanh")
        options["recurrent_dropout"] = pick(0, 0, 0.2)  # Keras then multiplies gate by gate
    layer, length = getattr(library.layers, kind)(units, **options), pick(None, None, 4)
    directions = 1 if options["go_backwards"] else pick(1, 2)
    if directions == 2:
        layer = library.layers.Bidirectional(layer, merge_mode=pick("concat", "sum", "ave"))
    states = pick(0, directions * (2 if kind == "LSTM" else 1))
    inputs = [library.Input((length, FEATURES), name="x0")]
    inputs += [library.Input((units,), name=f"x{index + 1}") for index in range(states)]
    outputs = layer(inputs[0], initial_state=inputs[1:]) if states else layer(inputs[0])
    model = library.Model(inputs if states else inputs[0], outputs)
    exported = converted(tmp_path, model, name, random)
    assert (exported.ops["Loop"], exported.ops[OPS[kind]]) == (0, directions), exported.refusals("recognise-recurrent")
    for batch, steps in ((1, 1), (3, 7), (2, 12)):
        shapes = [(batch, length or steps, FEATURES), *[(batch, units)] * states]
        assert_as_keras(exported, model, *(random.standard_normal(shape).astype("f") for shape in shapes))
    report = exported.conversion.compare()
    assert report.verdict == "match", (report.faults, report.notes)


@pytest.mark.parametrize(("library", "name"), FORMATS[:2])
def test_a_mask_keeps_the_loop_and_is_right_with_holes(tmp_path, library, name):
    layers, tokens = library.layers, library.Input((None,), dtype="int32", name="x0")
    both = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(layers.Embedding(9, 4, mask_zero=True)(tokens))
    model = library.Model(tokens, [both, layers.GRU(2)(both)])
    exported = converted(tmp_path, model, name, np.random.default_rng(0))
    assert exported.ops["Loop"] == exported.refusals("recognise-recurrent").count("may have holes") >= 2
    assert_as_keras(exported, model, np.int32([[1, 2, 3, 0, 0], [0, 0, 4, 5, 6], [7, 0, 8, 0, 1], [0, 0, 0, 0, 0]]))


@pytest.mark.parametrize(
    ("make", "shape", "reason"),
    [
        (lambda layers: layers.ConvLSTM2D(2, (3, 2), padding="same"), (5, 4, 3), "convolves"),
        (lambda layers: layers.RNN([layers.GRUCell(3), layers.GRUCell(2)]), (4,), "not that of one"),
        (lambda layers: layers.LSTM(3, activation="selu"), (4,), "Selu"),
    ],
)
def test_other_cells_stay_loops(tmp_path, make, shape, reason):
    x, random = keras.Input((None, *shape), name="x0"), np.random.default_rng(0)
    model = keras.Model(x, make(keras.layers)(x))
    exported = converted(tmp_path, model, "model.keras", random)
    assert exported.ops["Loop"] == 1 and reason in exported.refusals("recognise-recurrent")
    assert_as_keras(exported, model, random.standard_normal((2, 3, *shape)).astype("f"))


def test_a_stateful_layer_starts_from_its_saved_state_on_every_sample(tmp_path):
    x = tf_keras.Input((None, FEATURES), batch_size=2, name="x0")
    model = tf_keras.Model(x, tf_keras.layers.LSTM(4, stateful=True)(x))
    model(np.ones((2, 3, FEATURES), "f"))
    model.save(tmp_path / "saved", save_format="tf")
    model.save(tmp_path / "model.h5")
    for name in ("saved", "model.h5"):
        conversion = Conversion(tmp_path / name)
        conversion.run_all()
        assert [conversion.compare().verdict, conversion.export(tmp_path / "out.onnx").verdict] == ["match"] * 2
