"""A Keras config may name only what is listed, and harmless models still open."""

import io
import json
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_models import array

from inspector import Conversion, InspectorError
from inspector.backends.tensorflow.worker.keras_allowed import check_allowed


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(content) if name == member else content)


def dense_model(library, path):
    library.Sequential([library.Input((3,)), library.layers.Dense(2, "relu")]).save(str(path))
    return path


@pytest.mark.parametrize(("library", "name"), [(tf_keras, "m.h5"), (tf_keras, "m.keras"), (keras, "m.keras")])
@pytest.mark.parametrize("layer", ["StringLookup", "IntegerLookup", "TextVectorization"])
def test_a_vocabulary_in_another_file_is_not_read(tmp_path, library, name, layer):
    (tmp_path / "private").write_text("8675309\n8675309\n")  # Keras would quote a repeated line
    entry = {"class_name": layer, "config": {"name": "words", "vocabulary": str(tmp_path / "private")}}

    def add_layer(text):
        config = json.loads(text)
        config["config"]["layers"].append(entry if name == "m.h5" else entry | {"module": "keras.layers"})
        return json.dumps(config)

    path = dense_model(library, tmp_path / name)
    if name == "m.h5":
        with h5py.File(path, "r+") as file:
            file.attrs["model_config"] = add_layer(file.attrs["model_config"])
    else:
        rewrite(path, "config.json", add_layer)
    with pytest.raises(InspectorError, match="words takes its vocabulary from another file") as refusal:
        Conversion(path)
    assert "8675309" not in str(refusal.value)


def test_weights_in_an_archive_may_not_link_to_other_files(tmp_path):
    def link(content):
        with h5py.File(buffer := io.BytesIO(content), "r+") as file:
            file["other"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "/")
        return buffer.getvalue()

    rewrite(path := dense_model(tf_keras, tmp_path / "m.keras"), "model.weights.h5", link)
    with pytest.raises(InspectorError, match="weights from other files"):
        Conversion(path)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"module": "builtins", "class_name": "function", "config": "print"}, "print comes from the module builtins"),
        ({"module": "builtins", "class_name": "Dense", "config": {}}, "module builtins"),
        ({"module": "keras.utils", "class_name": "function", "config": "get_file"}, "uses get_file"),
        ({"module": "keras.callbacks", "class_name": "CSVLogger", "config": {}}, "uses CSVLogger"),
        ({"module": "keras.utils", "class_name": "Dense", "registered_name": "get_file"}, "uses get_file"),
        ({"module": "keras.src.ops.numpy", "class_name": "KerasTensor"}, "uses KerasTensor"),
        ({"class_name": "ClassMethod", "config": {}}, "uses ClassMethod"),
        ({"class_name": "TFOpLambda", "config": {"function": "io.read_file"}}, "calls tf.io.read_file"),
        ({"class_name": "TFOpLambda", "config": {"function": "print"}}, "calls tf.print"),
        ({"class_name": "StringLookup", "config": {"vocabulary": {"class_name": "__bytes__"}}}, "another file"),
    ],
)
def test_what_is_not_listed_is_refused(entry, cause):
    with pytest.raises(InspectorError, match=cause):
        check_allowed({"class_name": "Sequential", "config": {"layers": [entry]}})


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_the_list_has_the_layers_of_keras(library):
    left_out = "AbstractRNNCell DenseFeatures FlaxLayer InputSpec JaxLayer Lambda TFSMLayer TorchModuleWrapper Wrapper"
    for each in vars(library.layers).values():
        if isinstance(each, type) and each.__name__ not in left_out.split():
            check_allowed({"module": "keras.layers", "class_name": each.__name__, "config": {"vocabulary": ["a"]}})


@pytest.mark.parametrize(("library", "name"), [(tf_keras, "m.h5"), (tf_keras, "m.keras"), (keras, "m.keras")])
def test_harmless_functions_and_a_compiled_inner_model_open(tmp_path, library, name):
    layers = library.layers
    settings = {"kernel_regularizer": "l2", "kernel_constraint": "non_neg", "kernel_initializer": "he_normal"}
    if library is tf_keras:
        settings["bias_initializer"] = tf.constant_initializer(0.5)  # as EfficientNetV2 has
    inner = library.Sequential([library.Input((5,)), layers.Dense(4, "swish", **settings), layers.Activation("gelu")])
    inner.compile("adam", "mse", metrics=["mae"])
    y = inner(x := library.Input((5,), name="x"))[:, ::-1] * 2
    if library is keras:
        y = keras.ops.sort(y) + keras.ops.norm(y, axis=1, keepdims=True) + keras.ops.relu(y)
    else:
        y = tf.sort(y) + tf.norm(y, axis=1, keepdims=True) + tf.clip_by_norm(y, 0.5, [1])
    model = library.Model(x, y)
    model.compile("sgd", "mse")
    model.save(str(tmp_path / name))
    np.savez(tmp_path / "feed.npz", x=array(2, 5))
    conversion = Conversion(tmp_path / name, feed=tmp_path / "feed.npz")
    conversion.run_all()
    report = conversion.compare()
    assert report.verdict == "match", report.summary()
