import numpy as np
import pytest
from oracle import Exported, run_onnx

from inspector import Conversion
from inspector.errors import InspectorError

RANDOM = np.random.default_rng(5)


def write(folder, nodes, x=(1, 2, 4, 6), y=(1, 2, 4, 6), **weights):
    lines = [f"{kind};F032;{','.join(map(str, shape))};NCHW" for kind, shape in (("input|x", x), ("output|y", y))]
    (folder / "binary").mkdir(parents=True)
    for name, array in weights.items():
        lines.append(f"initializer|{name};F032;{','.join(map(str, array.shape))};NCHW")
        array.astype("<f4").tofile(folder / "binary" / f"{name}.raw")
    (folder / "graph.nnir").write_text("\n".join([*lines, f"node|{nodes}", ""]))
    return folder


def run(path, x):
    conversion = Conversion(path)
    conversion.run_all(until="lower")
    return run_onnx(Exported.of(conversion, path.parent / "out.onnx").path, {"x": x.astype(np.float32)})["y"]


def test_width_comes_first_and_the_far_padding_follows_from_the_shape(tmp_path):
    x = RANDOM.uniform(1, 2, (1, 2, 4, 6)).astype(np.float32)
    got = run(write(tmp_path / "m", "max_pool|x|y|kernel_shape=3,1;pads=2,0,0,0", y=(1, 2, 4, 7)), x)
    padded = np.pad(x, [(0, 0)] * 3 + [(2, 1)])
    np.testing.assert_array_equal(got, np.max([padded[..., at : at + 7] for at in range(3)], axis=0))


def test_the_stride_is_derived_and_not_read(tmp_path):
    x, middle = np.arange(36).reshape(1, 1, 6, 6), np.pad(np.ones((1, 1)), 1)[None, None]
    folder = write(tmp_path / "m", "conv|x,w|y|strides=2,2;pads=1,1,1,1", x.shape, (1, 1, 3, 3), w=middle)
    np.testing.assert_array_equal(run(folder, x)[0, 0], [[0, 3, 0], [18, 21, 0], [0, 0, 0]])


def test_gemm_ignores_transB(tmp_path):
    x, w = RANDOM.normal(size=(2, 3, 1, 1)), RANDOM.normal(size=(3, 3))
    got = run(write(tmp_path / "m", "gemm|x,w|y|transB=0;beta=0.0", x.shape, x.shape, w=w), x)
    np.testing.assert_allclose(got[..., 0, 0], x[..., 0, 0] @ w.T, atol=1e-6)


def test_the_bytes_of_a_transposed_kernel_are_inputs_first(tmp_path):
    x, w = RANDOM.normal(size=(1, 2, 4, 6)), RANDOM.normal(size=(2, 3))
    got = run(write(tmp_path / "m", "conv_transpose|x,w|y|", y=(1, 3, 4, 6), w=w.reshape(3, 2, 1, 1)), x)
    np.testing.assert_allclose(got, np.einsum("nihw,io->nohw", x, w), atol=1e-6)


def test_a_slope_has_six_decimals(tmp_path):
    assert not run(write(tmp_path / "m", "leaky_relu|x|y|alpha=1e-7"), -np.ones((1, 2, 4, 6))).any()


def test_concat_joins_each_images_blocks_whatever_its_axis(tmp_path):
    x, w = RANDOM.normal(size=(2, 3, 2, 5)), RANDOM.normal(size=(2, 3, 4, 5))
    got = run(write(tmp_path / "m", "concat|x,w|y|axis=2", x.shape, (2, 3, 6, 5), w=w), x)
    np.testing.assert_allclose(got.reshape(2, -1), np.hstack([x.reshape(2, -1), w.reshape(2, -1)]), rtol=1e-6)


def detected(folder, boxes, scores, settings):
    """The scores that survive. The offsets are 0, so the boxes are the priors."""
    priors = np.stack([boxes.ravel(), np.ones(boxes.size)])[None, :, :, None]
    node = f"detection_output|loc,x,priors|y|num_classes=2;keep_top_k=99;{settings}"
    x = np.stack([1 - scores, scores], axis=1).reshape(1, -1, 1, 1)
    write(folder, node, x.shape, (1, 1, 1, 7), loc=np.zeros((1, boxes.size, 1, 1)), priors=priors)
    return run(folder, x)[0, 0, :, 2]


def test_boxes_that_barely_overlap_are_merged(tmp_path):
    boxes = np.array([[0.1, 0.1, 0.3, 0.3], [0.29, 0.1, 0.49, 0.3], [0.5, 0.1, 0.7, 0.3]])
    got = detected(tmp_path / "m", boxes, np.array([0.9, 0.8, 0.7]), "nms_threshold=0.45")
    np.testing.assert_allclose(got, [0.9, 0.7], rtol=1e-6)


def test_suppression_counts_sides_as_pixels(tmp_path):
    def overlap(one, other):
        sides = np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2])
        shared = np.prod(sides + 1) if min(sides) >= 0 else 0
        return shared / (sum(np.prod(each[2:] - each[:2] + 1) for each in (one, other)) - shared)

    corners, scores, kept = RANDOM.uniform(0, 0.8, (60, 2)), RANDOM.uniform(0, 1, 60), []
    boxes = np.hstack([corners, corners + RANDOM.uniform(0.02, 0.3, (60, 2))])
    for index in np.argsort(-scores)[:40]:
        if scores[index] > 0.4 and all(overlap(boxes[index], boxes[each]) <= 0.7 for each in kept):
            kept.append(index)
    got = detected(tmp_path / "m", boxes, scores, "nms_threshold=0.7;top_k=40;confidence_threshold=0.4")
    assert 5 < len(kept) < 30
    np.testing.assert_allclose(got, scores[kept], rtol=1e-6)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("avg_pool|x|y|kernel_shape=3,3;pads=1,1,1,1", "counts padding"),
        ("global_avg_pool|x|y|", "not square"),
        ("gemm|x,x|y|transB=1", "beta"),
        ("add|x,x,x|y|", "3 inputs"),
        ("concat|x,x,x,x,x,x,x,x|y|axis=1", "8 inputs"),
        ("concat|x,x|y|axis=1", "it gives 1×4×4×6"),
        ("prior_box|x,x|y|min_size=2.0;aspect_ratio=2.0;clip=1", "clamps bytes"),
        ("clamp|x|y|min=0.0;max=6.0", "does not compile"),
        ("upsample|x|y|zoom_factor=3", "zoom_factor"),
    ],
)
def test_what_mivisionx_would_not_run_opens_and_is_named(tmp_path, node, reason):
    conversion = Conversion(write(tmp_path, node))
    conversion.run_all()
    (problem,) = conversion.unsupported()
    assert problem.node == "y" and reason in problem.reason


@pytest.mark.parametrize("setting", ["keep_top_k=-1", "background_label_id=-1", "confidence_threshold=-1.0"])
def test_detection_settings_that_mivisionx_rejects(tmp_path, setting):
    conversion = Conversion(write(tmp_path, f"detection_output|x,x,x|y|keep_top_k=5;{setting}", y=(1, 1, 1, 7)))
    conversion.run_all()
    assert [setting.partition("=")[0] in problem.reason for problem in conversion.unsupported()] == [True]


def test_a_file_from_windows_gives_the_same(tmp_path):
    x, w = RANDOM.normal(size=(1, 2, 4, 6)), np.array([2.0, -3])
    file = write(tmp_path / "modèle", "mul|x,w|y|", w=w) / "graph.nnir"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    for path in (file.rename(file.with_name("GRAPH.NNIR")), file.parent):
        np.testing.assert_allclose(run(path, x), x * w[:, None, None], rtol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("initializer|w", "initializer|../../w", "not a C.. identifier"),
        ("initializer|w", "initializer|v", "binary/v.raw is missing"),
        ("F032;2;", "F032;3;", "has 8 bytes, and 1×3 values take 12"),
        ("node|", "\nnode|", "line 4: .* no blank lines"),
        ("|y|", "|y|slope=1", "'slope' is unknown"),
        ("|y|", "|y|variance=2,0.5", "not a value for variance"),
        ("|y|", "|z|", "not declared"),
        ("x,w", "x,y", "before anything has written it"),
        ("output|y", "output|x", "declared twice"),
    ],
)
def test_a_broken_folder_says_why(tmp_path, old, new, cause):
    file = write(tmp_path, "mul|x,w|y|", w=np.ones(2)) / "graph.nnir"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InspectorError, match=cause):
        Conversion(tmp_path)


def test_weights_may_not_link_out_of_the_folder(tmp_path):
    raw = write(tmp_path / "m", "mul|x,w|y|", w=np.ones(2)) / "binary" / "w.raw"
    raw.symlink_to(raw.rename(tmp_path / "other.raw"))
    with pytest.raises(InspectorError, match="outside"):
        Conversion(tmp_path / "m")
