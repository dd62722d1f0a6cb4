"""Lookup tables convert when the model's own files say what they hold, and only then."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from oracle import Exported, assert_same, run_onnx
from tf_models import save, v1

from inspector import Conversion, InspectorError

NUMBERS = np.array([[12, 7, -1], [36, 0, 1138]], np.int64)
WORDS = np.array([["lake", "émile", "?"], ["", "palmer", "lake"]])
VOCABULARY = "émile\t2.5\r\nlake\t-1\r\npalmer\t7\r\n"


def opened(folder, path, x, name="x", **options):
    np.savez(folder / "feed.npz", **{name: x})
    conversion = Conversion(path, feed=folder / "feed.npz", **options)
    conversion.run_all()
    return conversion


def check(conversion, folder, feeds, expected):
    got = run_onnx(Exported.of(conversion, folder / "out.onnx").path, feeds)
    assert_same(dict(enumerate(got.values())), dict(enumerate(map(np.asarray, expected))))
    assert conversion.compare().verdict == "match"


def saved(folder, tables, compute, dtype=tf.string):
    module = tf.Module()
    module.tables = tables
    module.serve = tf.function(compute, input_signature=[tf.TensorSpec([None, None], dtype, "x")], autograph=False)
    tf.saved_model.save(module, str(folder / "model"), module.serve)
    return folder / "model"


def static_table(keys, values, default):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def text_table(folder):
    (folder / "words.txt").write_bytes(VOCABULARY.encode())
    return tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, 0, tf.float32, 1), 0.25
    )


@pytest.mark.parametrize(("library", "name"), [(keras, "m.keras"), (tf_keras, "m.h5")])
def test_keras_lookups(tmp_path, library, name):
    x, layers = library.Input((None,), dtype="int64", name="x"), library.layers
    places = layers.IntegerLookup(vocabulary=[36, 1138, 12], num_oov_indices=2)(x)
    model = library.Model(x, [places, layers.IntegerLookup(vocabulary=[5, 9, 3], invert=True)(places)])
    model.save(str(tmp_path / name))
    check(opened(tmp_path, tmp_path / name, NUMBERS), tmp_path, {"x": NUMBERS.T}, model(NUMBERS.T))


def test_tables_of_a_saved_model(tmp_path):
    names = static_table(["lake", "palmer"], ["water", "tree"], "émile")
    sizes, learnt = text_table(tmp_path), tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -3)
    learnt.insert(["tree", "émile"], tf.constant([4, 5], tf.int64))
    lines = tf.lookup.TextFileInitializer(
        str(tmp_path / "words.txt"), tf.string, 0, tf.int64, -1, vocab_size=2, value_index_offset=10
    )
    numbers = tf.lookup.StaticHashTable(lines, -1)

    def compute(x):
        return sizes.lookup(x), learnt.lookup(names.lookup(x)), numbers.lookup(x) + sizes.size()

    path, expected = saved(tmp_path, [names, sizes, learnt, numbers], compute), compute(tf.constant(WORDS.T))
    (tmp_path / "words.txt").unlink()  # the model has its own copy
    check(opened(tmp_path, path, WORDS), tmp_path, {"x": WORDS.T}, expected)


def test_a_table_in_a_graph_def(tmp_path):
    path, names = save(tmp_path, lambda x: static_table(NUMBERS[0], [0.5, 2, 3], 9.0).lookup(x), NUMBERS)
    conversion = opened(tmp_path, path, NUMBERS, "x0:0", outputs=names)
    check(conversion, tmp_path, {"x0:0": NUMBERS}, [np.float32([[0.5, 2, 3], [9, 9, 9]])])


def assert_not_read(conversion):
    assert "not in the model's own files" in " ".join(each.reason for each in conversion.unsupported())
    report = conversion.compare()
    assert report.verdict == "incomplete" and all(row.status == "unchecked" for row in report.layers if row.is_output)


def test_a_path_in_a_graph_def_is_not_read(tmp_path):
    path, names = save(tmp_path, lambda x: text_table(tmp_path).lookup(x), WORDS.astype(object))
    assert_not_read(opened(tmp_path, path, WORDS, "x0:0", outputs=names))


def test_an_asset_that_links_out_of_the_model_is_not_read(tmp_path):
    table = text_table(tmp_path)
    path = saved(tmp_path, table, lambda x: table.lookup(x))
    (path / "assets" / "words.txt").unlink()
    (path / "assets" / "words.txt").symlink_to(tmp_path / "words.txt")
    assert_not_read(opened(tmp_path, path, WORDS))


def test_assets_of_tensorflow_1(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.string, [None, None])
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": text_table(tmp_path).lookup(x)})
        assets, signatures = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS), {"serving_default": signature}
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, assets, main_op=v1.tables_initializer())
        builder.save()
    expected = np.float32([[-1, 2.5, 0.25], [0.25, 7, -1]])
    check(opened(tmp_path, tmp_path / "model", WORDS), tmp_path, {"x": WORDS}, [expected])
    shutil.copytree(tmp_path / "model", tmp_path / "damaged")
    (tmp_path / "damaged" / "assets" / "words.txt").write_text("secret\n")
    with pytest.raises(InspectorError, match=r"words\.txt does not have the form"):
        Conversion(tmp_path / "damaged")


def test_a_table_that_the_model_writes_to_is_refused(tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -3)

    def compute(x):
        table.insert(x[0], x[1])
        return table.lookup(x)

    assert_not_read(opened(tmp_path, saved(tmp_path, table, compute, tf.int64), NUMBERS))
