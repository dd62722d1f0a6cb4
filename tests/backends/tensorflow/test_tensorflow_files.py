"""SavedModels, Keras files and text GraphDefs."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Exported, assert_same, run_onnx
from tf_models import array, fused_batch_norm, graph_of, run_tf, v1

from inspector import Conversion, InspectorError

IMAGE = array(2, 9, 12, 3)


def check(path, feeds, expected, **options):
    conversion = Conversion(path, **options)
    conversion.run_all()
    exported = Exported.of(conversion, path.parent / "out.onnx")
    assert_same(run_onnx(exported.path, feeds), {name: np.asarray(each) for name, each in expected.items()})
    assert conversion.compare().verdict == "match"
    return exported


def keras_model(library):
    layers, image, extra = library.layers, library.Input((9, 12, 3), name="image"), library.Input((5,), name="extra")
    y = layers.BatchNormalization()(layers.SeparableConv2D(4, (3, 2), 2, "same")(layers.ZeroPadding2D(1)(image)))
    y = layers.BatchNormalization(scale=False)(layers.Conv2DTranspose(4, 3, 2, "same")(layers.ReLU(6)(y) + y))
    y = layers.Dense(5)(layers.Dropout(0.5)(layers.Flatten()(layers.DepthwiseConv2D(3, dilation_rate=2)(y))))
    model = library.Model(
        [image, extra], [layers.Add(name="sum")([y, extra]), layers.Softmax(name="classes")(y * 0.01)]
    )
    model.set_weights(
        [
            np.abs(w) if "variance" in getattr(v, "path", v.name) else w
            for v in model.weights
            for w in [array(*v.shape) * 0.5]
        ]
    )
    return model


@pytest.mark.parametrize(("library", "name"), [(keras, "m.keras"), (tf_keras, "m.h5"), (tf_keras, "m.keras")])
def test_keras_files_keep_their_layer_names(tmp_path, library, name):
    model, feeds = keras_model(library), {"image": IMAGE, "extra": array(2, 5)}
    model.save(str(tmp_path / name))
    path = (tmp_path / name).rename(tmp_path / f"mödel {name.upper()}")
    ops = check(path, feeds, dict(zip(["sum", "classes"], model(list(feeds.values())), strict=True))).ops
    assert (ops["Transpose"], ops["BatchNormalization"]) == (1, 0)


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_a_sequential_model_in_hdf5(tmp_path, library):
    layers = library.layers
    model = library.Sequential(
        [library.Input((12, 3), name="wave"), layers.Conv1D(4, 3), layers.MaxPool1D(name="peaks")]
    )
    model.save(str(tmp_path / "m.hdf5"))
    assert check(tmp_path / "m.hdf5", {"wave": IMAGE[0]}, {"peaks": model(IMAGE[0])}).ops["Transpose"] == 2


@pytest.mark.parametrize(("library", "name"), [(keras, "m.keras"), (keras, "m.h5"), (tf_keras, "m.h5")])
def test_a_lambda_layer_is_refused_before_it_runs(tmp_path, library, name):
    inner = library.Sequential([library.Input((3,)), library.layers.Lambda(lambda x: x * 2, name="double")])
    library.Sequential([library.Input((3,)), inner]).save(str(tmp_path / name))
    with pytest.raises(
        InspectorError, match="double is a Lambda layer, so loading it would run the model's own Python"
    ) as refusal:
        Conversion(tmp_path / name)
    exec(str(refusal.value).split("open that: ")[1])  # as the user would
    conversion = Conversion(tmp_path / "m_saved_model")
    conversion.run_all()
    assert conversion.compare().verdict == "match"


def test_custom_layers_and_bare_weights_get_a_reason(tmp_path):
    class Shiny(tf_keras.layers.Layer):
        def call(self, x):
            return -x

    model = tf_keras.Sequential([tf_keras.Input((3,)), tf_keras.layers.Dense(2), Shiny()])
    model.save(tmp_path / "custom.h5")
    model.save_weights(tmp_path / "weights.h5")
    with pytest.raises(InspectorError, match="uses Shiny, whose Python code is not in the file"):
        Conversion(tmp_path / "custom.h5")
    with pytest.raises(InspectorError, match="weights but no model"):
        Conversion(tmp_path / "weights.h5")


@pytest.fixture(scope="module")
def two_signatures(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("saved") / "model", tf.Module()
    module.kernel, module.table = tf.Variable(array(3, 2, 3, 4)), tf.Variable(array(6, 2))
    inner = tf.function(lambda x: fused_batch_norm(tf.nn.conv2d(x, module.kernel, 1, "SAME"), 4)[0])
    see = tf.function(lambda image: {"map": inner(image), "copy": image}, [tf.TensorSpec([None, 9, 12, 3])])
    look_up = tf.function(lambda ids: {"rows": tf.gather(module.table, ids)}, [tf.TensorSpec([None], tf.int32)])
    tf.saved_model.save(module, str(folder), {"see": see, "look_up": look_up})
    return folder, see, look_up


def test_a_saved_model_by_each_signature(two_signatures):
    folder, see, look_up = two_signatures
    with pytest.raises(InspectorError, match="--signature from: look_up, see"):
        Conversion(folder)
    exported = check(folder, {"image": IMAGE}, dict(sorted(see(IMAGE).items())), signature="see")
    assert "BatchNormalization" not in exported.ops
    ids = np.array([5, 0, 2], np.int32)
    check(folder, {"ids": ids}, look_up(ids), signature="look_up")


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_saved_model_of_tensorflow_1(tmp_path, use_resource):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 9, 12, 3])
        y = tf.nn.conv2d(x, v1.get_variable("kernel", [3, 2, 3, 4], use_resource=use_resource), 2, "SAME")
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "model"), {"image": x}, {"features": y})
        expected = session.run(y, {x: IMAGE})
    check(tmp_path / "model" / "saved_model.pb", {"image": IMAGE}, {"features": expected})
    (tmp_path / "model" / "variables" / "variables.index").unlink()
    with pytest.raises(InspectorError, match=r"variables\.index, are missing"):
        Conversion(tmp_path / "model")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_text_graph_def_as_people_save_it(tmp_path, encoding, newline):
    def build(x):
        return tf.nn.relu(tf.nn.conv2d(x, array(3, 2, 3, 4), 2, "SAME"))

    text = f"# exported for José\n{graph_of(build, [IMAGE])[0].as_graph_def()}"
    (tmp_path / "gräph.PBTXT").write_text(text, encoding, newline=newline)
    check(tmp_path / "gräph.PBTXT", {"x0:0": IMAGE}, run_tf(build, IMAGE))


def test_keras_layers_that_compile_themselves_are_compared_one_by_one(tmp_path):
    conv = keras.layers.Conv2D(6, 3, groups=3, data_format="channels_first")
    keras.Sequential([keras.Input((3, 9, 12)), conv, keras.layers.LayerNormalization()]).save(tmp_path / "m.keras")
    conversion = Conversion(tmp_path / "m.keras")
    conversion.run_all()
    assert (conversion.compare().verdict, len(conversion.work.file.model.functions)) == ("match", 0)
