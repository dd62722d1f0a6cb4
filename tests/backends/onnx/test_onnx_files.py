"""Valid ONNX files as people bring them: sparse weights, maps, and external data behind links."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import float_tensor
from oracle import assert_same, run_onnx

from inspector import Comparison, Conversion, InspectorError, open_project, save_project

RANDOM = np.random.default_rng(0)
X, W = RANDOM.standard_normal((5, 30)).astype("f"), RANDOM.standard_normal((30, 20)).astype("f")
THIN = np.where(W > 1, W, 0)


def product(*nodes, **weights):
    nodes = [*nodes, helper.make_node("MatMul", ["x", "w"], ["y"])]
    graph = helper.make_graph(nodes, "g", [float_tensor("x", ["n", 30])], [float_tensor("y", ["n", 20])], **weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def assert_converts(path, out, weight):
    conversion = Conversion(path)
    conversion.run_all()
    assert conversion.export(out).verdict == "match"
    assert_same(run_onnx(out, {"x": X}), {"y": X @ weight})
    assert Comparison(out, path).compare().verdict == "match"
    return conversion


def sparse(indices, shape=W.shape):
    parts = numpy_helper.from_array(THIN[THIN != 0], "w"), numpy_helper.from_array(indices, "indices")
    return helper.make_sparse_tensor(*parts, shape)


@pytest.mark.parametrize("indices", [np.flatnonzero(THIN), np.argwhere(THIN)], ids=["flat", "coordinates"])
@pytest.mark.parametrize("place", ["weight", "input too", "constant"])
def test_sparse_weights(tmp_path, indices, place):
    if place == "constant":
        model = product(helper.make_node("Constant", [], ["w"], sparse_value=sparse(indices)))
    else:
        model = product(sparse_initializer=[sparse(indices)])
        model.graph.input.extend([float_tensor("w", W.shape)] * (place == "input too"))
    onnx.save(model, tmp_path / "m.onnx")
    assert_converts(tmp_path / "m.onnx", tmp_path / "out.onnx", THIN)


@pytest.mark.parametrize(
    ("weight", "cause"),
    [
        (sparse(np.flatnonzero(THIN) + 600), "sparse weight w is invalid"),
        (sparse(np.argwhere(THIN) - 1), "sparse weight w is invalid"),
        (sparse(np.arange(3)), "indices do not fit"),
        (sparse(np.flatnonzero(THIN), (2**15, 2**16)), "stand for more than"),
    ],
)
def test_bad_sparse_weights_are_refused(tmp_path, weight, cause):
    onnx.save(product(sparse_initializer=[weight]), tmp_path / "m.onnx")
    with pytest.raises(InspectorError, match=cause):
        Conversion(tmp_path / "m.onnx")


def classifier(path, labels=(0, 1, 2), gain=1.0, opset=17, zipped=None):
    """With another `gain`, the label stays and the probabilities change."""
    key = "string" if isinstance(labels[0], str) else "int64"
    own, zipped = (str(list(each)).replace("'", '"') for each in (labels, zipped or labels))
    text = f"""<ir_version: 8, opset_import: ["" : {opset}, "ai.onnx.ml" : 1]>
    g (float[n, 4] x) => ({key}[n] label, seq(map({key}, float)) probabilities) {{
        best, scores = ai.onnx.ml.LinearClassifier <classlabels_{key.removesuffix("64")}s = {own},
            coefficients = {(W[:3, :4].ravel() * gain).tolist()}, intercepts = [0.0, 0.0, 0.0],
            post_transform = "SOFTMAX"> (x)
        label = Identity(best)
        probabilities = ai.onnx.ml.ZipMap <classlabels_{key}s = {zipped}> (scores)
    }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.mark.parametrize("labels", [(0, 1, 2), ("dog", "cat", "bird")])
@pytest.mark.parametrize(("opset", "asked"), [(17, None), (1, None), (9, 18)])
def test_a_classifier_keeps_its_maps(tmp_path, labels, opset, asked):
    source, out = classifier(tmp_path / "m.onnx", labels, opset=opset), tmp_path / "out.onnx"
    conversion = Conversion(source)
    conversion.run_all()
    report = conversion.export(out, opset=asked)
    assert report.verdict == "match"
    assert [row.status for row in report.layers if row.source == "probabilities"] == ["ok"]
    onnx.checker.check_model(out, full_check=True)
    assert onnx.load(out).graph.output[1].type == onnx.load(source).graph.output[1].type
    feed = {"x": X[:, :4].copy()}
    assert run_onnx(out, feed)["probabilities"] == run_onnx(source, feed)["probabilities"]
    assert Comparison(source, out).compare().verdict == "match"


@pytest.mark.parametrize("fault", [{"gain": 1.01}, {"zipped": (1, 0, 2)}, {"zipped": (1, 2, 3)}])
def test_wrong_probabilities_or_labels_are_a_mismatch(tmp_path, fault):
    report = Comparison(classifier(tmp_path / "a.onnx"), classifier(tmp_path / "b.onnx", **fault)).compare()
    assert report.verdict == "mismatch"
    assert {row.source for row in report.faults} <= {"scores", "probabilities"}


def test_a_model_that_takes_a_map_opens_and_is_no_match(tmp_path, cli):
    text = """<ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 1]> g (map(string, float) x) => (float[1, 2] y) {
        y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    code, said = cli("convert", tmp_path / "m.onnx", tmp_path / "out.onnx")
    assert code != 0 and "went wrong inside" not in said
    assert cli("convert", tmp_path / "m.onnx", tmp_path / "out.onnx", "--no-verify")[0] == 0
    assert run_onnx(tmp_path / "out.onnx", {"x": {"b": 2.0}})["y"].tolist() == [[0, 2]]


@pytest.fixture
def split(tmp_path):
    """A model and its data in blobs/, and an empty folder two levels down."""
    for name in ("blobs", "snapshots/main"):
        (tmp_path / name).mkdir(parents=True)
    model = product(initializer=[numpy_helper.from_array(W, "w")])
    onnx.save(model, tmp_path / "blobs/m.onnx", save_as_external_data=True, location="m.data")
    return tmp_path / "blobs/m.onnx", tmp_path / "blobs/m.data", tmp_path / "snapshots/main"


@pytest.mark.parametrize("layout", ["both are links", "beside the link", "beside the file", "hard link"])
def test_external_data_behind_links(split, tmp_path, layout):
    model, data, folder = split
    (path := folder / "m.onnx").symlink_to("../../blobs/1f3a")
    model.rename(model.with_name("1f3a"))
    if layout == "both are links":
        (folder / "m.data").symlink_to("../../blobs/77c0")
        data.rename(data.with_name("77c0"))
    elif layout == "beside the link":
        data.rename(folder / "m.data")
    elif layout == "hard link":
        os.link(data, tmp_path / "backup")
    conversion = assert_converts(path, tmp_path / "out.onnx", W)
    save_project(conversion, tmp_path / "work.giproj")
    assert open_project(tmp_path / "work.giproj").compare().verdict == "match"


def test_data_anywhere_else_is_refused(split, tmp_path):
    model, data, folder = split
    (folder / "m.onnx").symlink_to(model)
    data.rename(tmp_path / "snapshots/m.data")
    for link in (folder / "m.data", data):
        link.symlink_to(tmp_path / "snapshots/m.data")
        with pytest.raises(InspectorError, match="outside the model's folder"):
            Conversion(folder / "m.onnx")
        link.unlink()
