"""Samples and dumps as people save them."""

import json

import numpy as np
import onnx
import pytest
from onnx_models import save_text
from PIL import Image

from inspector import Comparison, Conversion, ImageSettings, InspectorError, open_project, save_project
from inspector.compare.samples.feed import Feed

X = np.random.default_rng(0).random((1, 3, 4, 6), "f")
GREY = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10


def model(folder, inputs="float[1,3,4,6] x"):
    return save_text(folder / "model" / "m.onnx", f"main ({inputs}) => (float[] y) {{ h = Sin(x)  y = Exp(h) }}")


def read(path, inputs="float[1,3,4,6] x"):
    graph = Conversion(model(path.parent, inputs), feed=path).work.source.graph
    arrays, assumed = Feed.of(path).samples(graph)[0].read(graph)
    return arrays, ". ".join(assumed)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        np.savez(path, **content)
    elif path.suffix == ".pb":
        onnx.save_tensor(onnx.numpy_helper.from_array(content), path)
    elif path.suffix == ".npy":
        np.save(path, content)
    elif path.suffix == ".bin":
        content.tofile(path)
    else:
        Image.fromarray(content).save(path)
    return path


@pytest.mark.parametrize("batch", ["1", "n"])
@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.npz", {"arr_0": X}, "arr_0 is taken for the input x"),
        ("a.npz", {"images": X, "labels": np.arange(1)}, "images is taken for the input x"),
        ("a.npz", {"y": X + 1, "x": X}, "no input for y"),
        ("a.npy", X[0], "3×4×6, and is fed as 1×3×4×6"),
        ("a.npy", X[None], "1×1×3×4×6, and is fed as 1×3×4×6"),
        ("a.npy", X.transpose(0, 2, 3, 1), "channels moved first"),
        ("a.npy", X[0].transpose(1, 2, 0), "channels moved first"),
        ("a.npy", X.ravel().astype(">f8"), "own axis order"),
        ("a.bin", X, "little-endian float32"),
        ("a.pb", X, "taken for the input x"),
    ],
)
def test_an_array_that_can_be_meant_one_way_is_taken(tmp_path, batch, name, content, words):
    arrays, assumed = read(write(tmp_path / name, content), f"float[{batch},3,4,6] x")
    assert np.array_equal(arrays["x"], X) and arrays["x"].dtype == X.dtype and words in assumed


def test_channels_move_last_and_a_grey_array_gets_its_channel(tmp_path):
    assert np.array_equal(read(write(tmp_path / "a.npy", X), "float[n,h,w,3] x")[0]["x"], X.transpose(0, 2, 3, 1))
    assert read(write(tmp_path / "a.npy", X[0, 0]), "float[n,1,h,w] x")[0]["x"].shape == (1, 1, 4, 6)


@pytest.mark.parametrize(
    ("name", "content", "inputs", "why"),
    [
        ("a.npz", {"a": X, "b": X}, "float[1,3,4,6] x", "Any of a, b could be x"),
        ("a.npz", {"a": X}, "float[1,3,4,6] x, float[1,3,4,6] z", "the model's inputs are x, z"),
        ("a.npz", {"x": X, "typo": X}, "float[1,3,4,6] x, float[1,3,4,6] z", "the model's inputs are x, z"),
        ("a.npy", X[0, :, :, :3], "float[n,3,h,w] x", "could be fed as 1×3×4×3 .* or as 1×3×3×4"),
        ("a.npy", X.transpose(0, 1, 3, 2), "float[1,3,4,6] x", "x is 1×3×6×4, and the model takes"),
        ("a.bin", X, "float[n,3,h,w] x", "cannot be told from its length"),
        ("a.bin", X.astype(float), "float[1,3,4,6] x", "576 bytes, and x takes 288 bytes of float32"),
    ],
)
def test_any_other_is_refused_with_the_reason(tmp_path, name, content, inputs, why):
    with pytest.raises(InspectorError, match=why):
        read(write(tmp_path / name, content), inputs)


def test_an_empty_sample_is_no_match(tmp_path):
    path = model(tmp_path, "float[n,3,h,w] x")
    assert Comparison(path, path, feed=write(tmp_path / "a.npy", X[:0])).compare().verdict == "incomplete"


def test_a_folder_of_onnx_tests(tmp_path):
    for number in range(2):
        for name, array in (("input_0", X + number), ("input_1", X[0]), ("output_0", X)):
            write(tmp_path / "case" / f"test_data_set_{number}" / f"{name}.pb", array)
    inputs = "float[1,3,4,6] x, float[3,4,6] z"
    arrays, _ = read(tmp_path / "case" / "test_data_set_1", inputs)
    assert np.array_equal(arrays["x"], X + 1) and np.array_equal(arrays["z"], X[0])
    report = Conversion(model(tmp_path, inputs), feed=tmp_path / "case").compare()
    assert report.samples == ("test_data_set_0", "test_data_set_1")


def test_a_tensor_file_brings_no_other_file(tmp_path):
    tensor = onnx.numpy_helper.from_array(X)
    onnx.external_data_helper.set_external_data(tensor, write(tmp_path / "a.bin", X).name)
    onnx.save_tensor(tensor, tmp_path / "outside.pb")
    (tmp_path / "text.pb").write_text("no tensor")
    for name in ("outside.pb", "text.pb"):
        with pytest.raises(InspectorError, match="not a plain ONNX tensor"):
            read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", GREY),
        ("a.png", GREY * np.uint16(257)),
        ("a.tif", GREY * np.uint16(257)),
        ("a.tif", GREY / np.float32(255)),
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_a_deep_image_is_the_same_picture(tmp_path, name, pixels, channels):
    fed = read(write(tmp_path / name, pixels), f"float[1,{channels},4,6] x")[0]["x"]
    np.testing.assert_allclose(fed, np.broadcast_to(GREY / 255, (1, channels, 4, 6)), atol=1e-6)


@pytest.mark.parametrize(("ink", "ground"), [(0, "white"), (255, "black")])
def test_a_drawing_in_the_alpha_channel_is_seen(tmp_path, ink, ground):
    arrays, assumed = read(write(tmp_path / "a.png", np.dstack([np.full((4, 6, 3), ink, np.uint8), GREY])))
    np.testing.assert_allclose(arrays["x"][0, 0], GREY / 255 if ink else 1 - GREY / 255, atol=1e-6)
    assert f"transparent parts are {ground}" in assumed


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "a.png", exif=exif)
    arrays, assumed = read(tmp_path / "a.png")
    np.testing.assert_allclose(arrays["x"][0, 0], GREY / 255, atol=1e-6)
    assert "upright" in assumed


def test_what_was_assumed_of_a_folder_is_noted_once(tmp_path):
    for number in range(3):
        write(tmp_path / "in" / f"{number}.npy", X[0] + number)
    write(tmp_path / "in" / "weights.bin", GREY)
    (note,) = Conversion(model(tmp_path), feed=tmp_path / "in").compare().notes
    assert note.startswith("In 0.npy and 2 more, x is 3×4×6, and is fed as 1×3×4×6")


@pytest.fixture
def orange(tmp_path):
    return write(tmp_path / "orange.png", np.full((4, 6, 3), (200, 100, 50), np.uint8))


def pixel(conversion):
    graph = conversion.work.source.graph
    return conversion.work.settings.feed.samples(graph)[0].arrays(graph)["x"][0, :, 0, 0]


def test_the_imagenet_preset_is_torchvisions_and_is_saved(tmp_path, orange):
    path = model(tmp_path)
    comparison = Comparison(path, path, feed=orange, image=ImageSettings.IMAGENET)
    expected = (np.array([200, 100, 50]) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    save_project(comparison, tmp_path / "a.giproj")
    assert pixel(comparison) == pytest.approx(expected) == pixel(open_project(tmp_path / "a.giproj"))
    assert "mean 123.675, 116.28, 103.53 and std 58.395, 57.12, 57.375 (ImageNet)" in comparison.compare().notes[0]
    assert pixel(open_project(tmp_path / "a.giproj", image=ImageSettings(std=1))).tolist() == [200, 100, 50]


@pytest.mark.parametrize("scale", [None, 0.017, 2, -1])
def test_a_scale_of_format_1_gives_the_same_numbers(tmp_path, orange, scale):
    save_project(Conversion(model(tmp_path)), project := tmp_path / "a.giproj")
    feed = {"file": orange.name, "image_mean": [1, 2, 3], "image_scale": scale, "image_is_bgr": True}
    project.write_text(json.dumps(json.loads(project.read_text()) | {"format": 1, "feed": feed}))
    save_project(open_project(project), tmp_path / "b.giproj")
    for each in (project, tmp_path / "b.giproj"):
        assert np.array_equal(pixel(open_project(each)), np.float32(np.array([49, 98, 197]) * (scale or 1 / 255)))


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--preprocess imagenet --bgr", 0, "in BGR, as (pixel − mean) / std, with mean 103.53, 116.28, 123.675"),
        ("--preprocess imagenet --std 1", 0, "mean 123.675, 116.28, 103.53 and std 1."),
        ("--bgr --mean 104,117,123", 0, "mean 104, 117, 123 and std 255"),
        ("--mean 0.5 --std 0.5", 2, "Multiply by 255, which gives mean 127.5 and std 127.5"),
        ("--mean 1,2", 2, "one number or three"),
        ("--std 1,0,1", 2, "cannot be zero"),
    ],
)
def test_the_flags_for_images(cli, tmp_path, orange, flags, code, words):
    save_project(Conversion(model(tmp_path), feed=orange), tmp_path / "a.giproj")
    for source in ([model(tmp_path), "--feed", orange], [tmp_path / "a.giproj"]):
        result, said = cli("convert", *source, tmp_path / "out.onnx", *flags.split())
        assert (result, words in said) == (code, True), said


def test_settings_for_images_are_not_ignored(tmp_path):
    with pytest.raises(InspectorError, match="no image is fed"):
        Conversion(model(tmp_path), feed=write(tmp_path / "a.npy", X), image=ImageSettings.IMAGENET)


@pytest.mark.parametrize("names", ["hy", ("blob1", "blob2")])
@pytest.mark.parametrize(
    "stored",
    [
        np.ravel,
        lambda a: a[0],
        lambda a: a[None],
        lambda a: a.reshape(1, -1),
        lambda a: a.transpose(0, 2, 3, 1).ravel(),
    ],
)
def test_a_dump_in_another_rank(tmp_path, stored, names):
    def compare(gain):
        for name, array in zip(names, (np.sin(X), np.exp(np.sin(X)) * np.float32(gain)), strict=True):
            write(tmp_path / "dump" / f"{name}.npy", stored(array))
        (tmp_path / "dump" / "._y.npy").write_bytes(b"\0\5\26\7")
        return Comparison(model(tmp_path), tmp_path / "dump", feed=write(tmp_path / "x.npy", X)).compare()

    report = compare(1)
    assert (report.verdict, len(report.layers)) == ("match", 2) and "another rank" in report.notes[1]
    assert [layer.source for layer in compare(1.01).faults] == ["y"]


def test_a_dump_without_its_input_asks_for_it(cli, tmp_path):
    code, said = cli("compare", model(tmp_path), write(tmp_path / "dump.npz", {"y": np.exp(np.sin(X))}))
    assert code == 1 and "Incomplete" in said and "Give it with --feed" in said
