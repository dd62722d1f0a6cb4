"""Faults that one random input would miss, and inputs that prove nothing."""

import numpy as np
import onnx.parser
import pytest
import tensorflow as tf
from onnx_models import blamed, compare_texts, save_text
from tf_models import array

from inspector import Comparison, Conversion, InspectorError
from inspector.compare.samples.feed import Feed

DENSE = "main (float[batch,6] x) => (float[batch,4] y) { h = MatMul(x, w)  y = Relu(h) }"


def test_a_batch_size_baked_into_a_reshape(tmp_path):
    text = """main (float[batch,3,4] x) => (float[batch,?] y) <int64[2] to = {%d, -1}> {
        s = Sin(x)  flat = Reshape(s, to)  y = Exp(flat) }"""
    report = compare_texts(tmp_path, text % 0, text % 1)
    assert blamed(report) == ["flat"] and "3×3×4" in report.faults[0].sample
    assert "batch 1 and 3" in compare_texts(tmp_path, text % 0, text % 0).feed


def test_a_branch_that_was_traced_away(tmp_path):
    source = """main (float[4,5] x) => (float[4,5] y) <float zero = {0}> {
        low = ReduceMin<keepdims = 0>(x)  signed = Less(low, zero)
        y = If(signed) <then_branch = a () => (float[4,5] s) { s = Sin(x) },
                        else_branch = b () => (float[4,5] c) { c = Cos(x) }> }"""
    assert compare_texts(tmp_path, source, source).verdict == "match"
    assert blamed(compare_texts(tmp_path, source, "main (float[4,5] x) => (float[4,5] y) { y = Sin(x) }")) == ["y"]
    np.save(tmp_path / "x.npy", array(4, 5))
    report = compare_texts(tmp_path, source, source, feed=tmp_path / "x.npy")
    assert (report.verdict, report.samples) == ("match", ("x.npy", "x.npy, varied (0 to 1)"))
    never = source.replace("zero = {0}", "zero = {1e9}")
    report = compare_texts(tmp_path, never, never)
    assert report.verdict == "incomplete" and "No sample takes the else branch" in report.notes[0]


def test_our_own_conversion_of_a_branch_that_no_sample_takes_is_run_all_the_same(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 18]>
        main (float[4,5] x) => (float[4,5] y) <float far = {1e9}> {
        low = ReduceMin<keepdims = 0>(x)  always = Less(low, far)
        y = If(always) <then_branch = a () => (float[4,5] s) { s = Sin(x) },
                        else_branch = b () => (float[4,5] c) { c = Cos(x) }> }""")
    onnx.save(model, tmp_path / "m.onnx")
    assert Conversion(tmp_path / "m.onnx").export(tmp_path / "out.onnx").verdict == "match"
    conversion = Conversion(tmp_path / "m.onnx")
    conversion.current.model.graph[-1].attributes["else_branch"].value[0].op_type = "Tanh"
    assert conversion.compare().verdict == "incomplete"


def test_an_ignored_padding_mask(tmp_path):
    text = """main (int64[batch,length] ids, int64[batch,length] mask) => (float[batch,4] y)
        <int64[1] last = {2}, int64[1] along = {1}> {
        e = Gather(table, ids)  m = Cast<to = 1>(mask)  u = Unsqueeze(m, last)  kept = %s
        y = ReduceSum<keepdims = 0>(kept, along) }"""
    right, table = text % "Mul(e, u)", array(30, 4)
    report = compare_texts(tmp_path, right, right, table=table)
    assert (report.verdict, report.feed.partition("; ")[2]) == ("match", "batch 1, 2 and 3; length 7, 12 and 64")
    assert compare_texts(tmp_path, right, text % "Identity(e)", table=table).verdict == "mismatch"


def test_masks_are_padded_at_the_end_and_shared_sizes_are_equal(tmp_path):
    text = """main (int64[batch,length] ids, int64[batch,length] mask, float[batch,time,length] x) => (float[] y) {
        y = Gather(table, ids) }"""
    graph = Conversion(save_text(tmp_path / "m.onnx", text, table=array(30, 4))).work.source.graph
    samples = [sample.arrays(graph) for sample in Feed().samples(graph)]
    for arrays in samples:
        assert arrays["ids"].shape == arrays["mask"].shape == arrays["x"].shape[::2]
        assert (np.diff(arrays["mask"]) <= 0).all() and ((arrays["ids"] > 0) == arrays["mask"]).all()
    assert samples[0]["mask"].all() and not samples[1]["mask"].all()
    assert all(np.array_equal(samples[1][name], each) for name, each in Feed().samples(graph)[1].arrays(graph).items())


def test_a_fault_behind_a_layer_that_is_nan_on_signed_noise(tmp_path):
    text = """main (float[3,40] x) => (float[3,4] y) { r = Sqrt(x)  y = MatMul(r, w) }"""
    weights = array(40, 4)
    assert compare_texts(tmp_path, text, text, w=weights).verdict == "match"
    assert blamed(compare_texts(tmp_path, text, text, w=(weights, weights[::-1]))) == ["y"]


@pytest.mark.parametrize("blank", [np.zeros((2, 6), "f"), np.zeros((0, 6), "f"), np.full((2, 6), np.nan, "f")])
def test_a_blank_feed_proves_nothing_until_another_sample_joins_it(tmp_path, blank):
    np.save(tmp_path / "blank.npy", blank)
    np.save(tmp_path / "real.npy", array(2, 6))
    weights, both = array(6, 4), [tmp_path / "blank.npy", tmp_path / "real.npy"]
    report = compare_texts(tmp_path, DENSE, DENSE, feed=both[0], w=(weights, -weights))
    assert (report.verdict, report.covered_layers, report.weighted_layers) == ("incomplete", 0, 1)
    assert compare_texts(tmp_path, DENSE, DENSE, feed=both, w=weights).verdict == "match"
    assert blamed(compare_texts(tmp_path, DENSE, DENSE, feed=both, w=(weights, -weights))) == ["h"]


@pytest.fixture
def folder(tmp_path):
    """Only 17.npy has values that the conversion clips."""
    text = "main (float[2,6] x) => (float[2,4] y) <float top = {%g}> { h = MatMul(x, w)  y = Min(h, top) }"
    for name, top in (("source", 1e6), ("theirs", 1e2)):
        save_text(tmp_path / f"{name}.onnx", text % top, w=array(6, 4))
    (tmp_path / "inputs").mkdir()
    for number in range(30):
        np.save(tmp_path / "inputs" / f"{number:02}.npy", array(2, 6, seed=number) * (1000 if number == 17 else 1))
    (tmp_path / "inputs" / "labels.txt").write_text("not a sample")
    return tmp_path / "inputs"


def test_each_file_of_a_folder_is_a_sample_and_a_row_names_its_worst(folder, cli):
    models = folder.with_name("source.onnx"), folder.with_name("theirs.onnx")
    comparison = Comparison(*models, feed=folder)
    report = comparison.compare()
    assert (len(report.samples), report.feed, [each.sample for each in report.faults]) == (30, "30 samples", ["17.npy"])
    expected, actual = comparison.layer_tensors(report.faults[0])
    assert expected.max() > actual.max() == 100
    np.testing.assert_array_equal(*comparison.layer_tensors(report.faults[0], sample="03.npy"))
    said = cli("compare", *models, "--feed", folder / "00.npy", "--feed", folder / "01.npy")[1]
    assert "Incomplete" in said and "y is clipped at 100 and the source only at 1e+06" in said
    code, said = cli("compare", *models, "--feed", folder / "00.npy", "--feed", folder / "17.npy")
    assert code == 1 and "on 17.npy" in said and "on 2 samples" in said


def test_many_samples_take_no_more_temporary_disk_than_a_few(folder, monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    counts, save = [], np.save
    monkeypatch.setattr(np, "save", lambda *given: counts.append(len(list(scratch.iterdir()))) or save(*given))
    Conversion(folder.with_name("source.onnx"), feed=folder).compare()
    assert len(counts) == 30 and max(counts) <= 10


def test_a_sample_that_does_not_fit_is_named(folder):
    np.save(folder / "20.npy", array(3, 6))
    with pytest.raises(InspectorError, match=r"20\.npy: x is 3×6, and the model takes 2×6"):
        Conversion(folder.with_name("source.onnx"), feed=folder).compare()


def test_tensorflow_inputs_that_must_share_a_size_and_its_own_error(tmp_path):
    module, specs = tf.Module(), [tf.TensorSpec([None, None, 3], name=name) for name in "ab"]
    module.add = tf.function(lambda a, b: {"y": tf.sin(a) + b}, input_signature=specs)
    tf.saved_model.save(module, str(tmp_path / "model"), signatures=module.add)
    conversion = Conversion(tmp_path / "model")
    conversion.run_all()
    assert conversion.compare().verdict == "match"
    np.savez(tmp_path / "unequal.npz", a=array(1, 4, 3), b=array(1, 5, 3))
    conversion = Conversion(tmp_path / "model", feed=tmp_path / "unequal.npz")
    conversion.run_all()
    report = conversion.compare()
    assert report.verdict == "incomplete" and "Incompatible shapes" in " ".join(report.notes)


def test_ids_that_are_wrapped_around_first_still_cover_their_table(tmp_path):
    text = """main (int64[1,40] ids) => (float[1,40,2] y) <int64 zero = {0}, int64 rows = {30}> {
        is_negative = Less(ids, zero)  wrapped = Add(ids, rows)  places = Where(is_negative, wrapped, ids)
        y = Gather(table, places) }"""
    table = np.arange(60).reshape(30, 2)
    report = compare_texts(tmp_path, text, text, table=(table, np.where(table < 4, table, 0)))
    assert report.verdict == "mismatch"


@pytest.mark.parametrize("theirs", ["LeakyRelu<alpha = 0.2>", "Relu", "Elu", "LeakyRelu<alpha = 0.1>"])
def test_another_leak_that_no_sample_reaches_is_no_match(tmp_path, theirs):
    text = "main (float[4,5] x) => (float[4,5] y) { e = Exp(x)  s = Sqrt(e)  y = %s(s) }"
    report = compare_texts(tmp_path, text % "LeakyRelu<alpha = 0.1>", text % theirs)
    assert report.verdict == ("match" if "0.1" in theirs else "incomplete")
