"""Find two spoilt ranges in a quantised ResNet-18, beside ONNX Runtime's qdq_loss_debug."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
from benchmark_scale import cost_text
from large_models import Network
from measuring import INSPECTOR, measure
from onnx import helper, numpy_helper

SAMPLES, SIDE = 100, 224
SPOILT = {"layer2.0.relu1:0": 1 / 6, "layer3.1.relu2:0": 24}
"""By what each range is multiplied."""
PEER = """
import pathlib, sys, numpy
from onnxruntime.quantization import qdq_loss_debug as debug
*models, folder = sys.argv[1:]
found = []
for model in models:
    debug.modify_model_output_intermediate_tensors(model, f"{model}.all")
    inputs = ({"image": numpy.load(file)} for file in sorted(pathlib.Path(folder).iterdir()))
    found.append(debug.collect_activations(f"{model}.all", inputs))
debug.compute_activation_error(debug.create_activation_matching(found[1], found[0]))
"""


def resnet18() -> onnx.ModelProto:
    """timm's trained weights, with the batch norms folded."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights, network = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")), Network()

    def layer(x: str, conv: str, norm: str, stride: int = 1) -> str:
        kernel, scale = (
            weights[f"{conv}.weight"],
            weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5),
        )
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        window = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
        return network.op(conv, "Conv", x, kernel * scale[:, None, None, None], bias, **window)

    x = network.op("relu", "Relu", layer("image", "conv1", "bn1", 2))
    x = network.op("pool", "MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for at in (f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)):
        stride = 2 if f"{at}.downsample.0.weight" in weights else 1
        y = network.op(f"{at}.relu1", "Relu", layer(x, f"{at}.conv1", f"{at}.bn1", stride))
        x = layer(x, f"{at}.downsample.0", f"{at}.downsample.1", 2) if stride == 2 else x
        x = network.op(f"{at}.relu2", "Relu", network.op(f"{at}.add", "Add", layer(y, f"{at}.conv2", f"{at}.bn2"), x))
    x = network.op("flatten", "Flatten", network.op("mean", "GlobalAveragePool", x))
    x = network.op("logits", "Gemm", x, weights["fc.weight"], weights["fc.bias"], transB=1)
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("image", [1, 3, SIDE, SIDE]), (x, [1, 1000]))
    ]
    graph = helper.make_graph(network.nodes, "resnet18", *ends, network.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


def picture(random: np.random.Generator) -> np.ndarray:
    """Noise whose spectrum falls as a photograph's does, normalised."""
    frequencies = np.hypot(*np.meshgrid(*[np.fft.fftfreq(SIDE)] * 2)) + 1 / SIDE
    planes = np.fft.ifft2(np.fft.fft2(random.standard_normal((4, SIDE, SIDE))) / frequencies**1.2).real
    colours = planes[:1] + planes[1:] / 3
    return np.clip(colours / colours.std(), -2.1, 2.6)[None].astype(np.float32)


def write_models(folder: Path) -> None:
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    random = np.random.default_rng(0)
    calibration = iter([{"image": picture(random)} for _ in range(32)])

    class Pictures(CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(calibration, None)

    (folder / "inputs").mkdir(parents=True)
    for number in range(SAMPLES):
        np.save(folder / "inputs" / f"{number:03}.npy", picture(random))
    onnx.save(resnet18(), folder / "float.onnx")
    quantize_static(folder / "float.onnx", folder / "healthy.onnx", Pictures(), per_channel=True)
    model = onnx.load(folder / "healthy.onnx")
    for weight in model.graph.initializer:
        if factor := SPOILT.get(weight.name.removesuffix("_scale")):
            weight.CopyFrom(numpy_helper.from_array(np.float32(numpy_helper.to_array(weight) * factor), weight.name))
    onnx.save(model, folder / "spoilt.onnx")


def spoilt_ranges(folder: Path, scratch: Path) -> None:
    if not (folder := folder / "resnet18").exists():
        write_models(folder)
    source, spoilt, inputs, repaired = (
        folder / "float.onnx",
        folder / "spoilt.onnx",
        folder / "inputs",
        scratch / "repaired.onnx",
    )
    compare, report = [INSPECTOR, "compare", "--feed", inputs, source], scratch / "report.json"
    print(f"\n| ResNet-18 on {SAMPLES} inputs | Time and memory | Output SNR | Faults | Ranked first |")
    print("|---|---|---|---|---|")
    peer = measure([sys.executable, "-c", PEER, source, spoilt, inputs], 1)
    print(f"| `qdq_loss_debug`, spoilt | {cost_text(peer)} | | | |")
    measure([*compare, spoilt, "--repair", repaired], 1, exit_code=1)
    for title, model in (("spoilt", spoilt), ("repaired", repaired), ("unspoilt", folder / "healthy.onnx")):
        cost = measure([*compare, model, "--report", report], 1, exit_code=int(model is spoilt))
        found = json.loads(report.read_text())
        faults = ", ".join(
            f"`{each['source']}` {each['cause']}" for each in found["layers"] if each["status"] == "fault"
        )
        first = ", ".join(f"`{each['source']}`" for each in found["layer_costs"][:2])
        cells = [
            f"`inspector compare`, {title}",
            cost_text(cost),
            f"{found['output_costs'][0]['snr']:.1f} dB",
            faults or "None",
            first,
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
