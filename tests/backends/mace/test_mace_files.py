"""The reader, on files that are put together here field by field."""

import numpy as np
import pytest
from oracle import run_onnx

from inspector import Conversion
from inspector.backends.mace.format import MultiNetDef
from inspector.errors import InspectorError

AUTO = 1000
X = np.random.default_rng(0).standard_normal((1, 4, 5, 3)).astype(np.float32)
FIELDS = {int: "i", float: "f", bytes: "s", list: "ints"}


def save(folder, op_type, shape, weights=(), runtime=0, **arguments):
    file, data = MultiNetDef(version_code=1), b""
    net = file.net_def.add()
    net.arg.add(name="runtime_type", i=runtime)
    net.arg.add(name="opencl_mem_type", i=2)
    net.input_info.add(name="x", dims=[1, 5, 3, 4], data_format=1)
    net.output_info.add(name="y", dims=shape)
    op = net.op.add(name="op", type=op_type, input=["x"], output=["y"], output_shape=[{"dims": shape}])
    for name, value in ({"data_format": AUTO} | arguments).items():
        op.arg.add(name=name, **{FIELDS[type(value)]: value})
    for index, array in enumerate(weights):
        net.tensors.add(name=f"w{index}", dims=array.shape, offset=len(data), data_size=array.size)
        op.input.append(f"w{index}")
        data += array.astype("<f4").tobytes()
    (folder / "Réseau.PB").write_bytes(file.SerializeToString())
    (folder / "Réseau.data").write_bytes(data)
    return folder / "Réseau.PB"


def lowered(path):
    conversion = Conversion(path)
    conversion.run_all(until="lower")
    return conversion


def run(path):
    lowered(path).export(path.parent / "out.onnx", verify=False)
    return run_onnx(path.parent / "out.onnx", {"x": X})["y"]


def test_a_file_and_its_folder_show_the_files_own_ops(tmp_path):
    for path in (save(tmp_path, "Activation", [1, 5, 3, 4], activation=b"RELU"), tmp_path):
        source = Conversion(path).work.file
        assert (source.framework, [node.op_type for node in source.model.graph]) == ("MACE", ["Activation"])


@pytest.mark.parametrize(("data_format", "axes"), [(0, (0, 1, 2, 3)), (1, (0, 2, 3, 1)), (AUTO, (0, 1, 2, 3))])
def test_the_data_format_sets_the_order_of_a_flatten(tmp_path, data_format, axes):
    result = run(save(tmp_path, "Reshape", [1, 60], dim=[0, -1], data_format=data_format))
    np.testing.assert_array_equal(result, X.transpose(axes).reshape(1, 60))


def test_pooling_rounds_up_and_never_counts_padding(tmp_path):
    result = run(save(tmp_path, "Pooling", [1, 3, 2, 4], kernels=[2, 2], strides=[2, 2], padding_values=[0, 1]))
    cells = np.pad(X, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan).reshape(1, 4, 3, 2, 2, 2)
    np.testing.assert_allclose(result, np.nanmean(cells, axis=(3, 5)), atol=1e-6)


def test_a_constant_image_is_stored_channels_last(tmp_path):
    constant = np.arange(20).reshape(1, 5, 1, 4)
    result = run(save(tmp_path, "Eltwise", [1, 5, 3, 4], [constant], type=1, has_data_format=1))
    np.testing.assert_allclose(result, X - constant.transpose(0, 3, 1, 2), atol=1e-5)


@pytest.mark.parametrize(
    ("op", "settings", "reason"),
    [
        ("Activation", {"activation": b"RELUX", "max_limit": 6}, "max_limit is not of type float"),
        ("Activation", {"activation": b"HARDSIGMOID", "runtime": 2}, "HARDSIGMOID"),
        ("Conv2D", {"weights": [np.ones((4, 2, 1, 1))], "strides": [1, 1]}, "no groups"),
        ("Conv2D", {"weights": [np.ones((4, 4, 1, 1))]}, "strides"),
        ("Conv2D", {"weights": [np.ones((4, 4, 1, 1))], "strides": [2, 2]}, "output_shape says"),
        ("DepthwiseConv2d", {"weights": [np.ones((2, 4, 1, 1))], "strides": [1, 1], "runtime": 2}, "multiplier"),
        ("Reshape", {"dim": [1, 60], "data_format": 0, "runtime": 2}, "depends on the device"),
        ("Identity", {}, "no rule"),
    ],
)
def test_what_the_runtime_cannot_run_is_refused(tmp_path, op, settings, reason):
    (problem,) = lowered(save(tmp_path, op, [1, 5, 3, 4], **settings)).unsupported()
    assert reason in problem.reason


def test_damaged_files(tmp_path):
    path = save(tmp_path, "BiasAdd", [1, 5, 3, 4], [np.ones(4)])
    whole, weights = path.read_bytes(), path.with_suffix(".data")
    for damage, message in (
        (lambda: weights.write_bytes(b"123"), "too short"),
        (lambda: path.write_bytes(whole[:-5]), "damaged"),
        (lambda: (path.write_bytes(whole), weights.unlink()), "Réseau.data is missing"),
    ):
        damage()
        with pytest.raises(InspectorError, match=message):
            Conversion(path)
