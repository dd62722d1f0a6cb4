"""Converting a .pt2 beside torch.onnx.export, and a .tflite beside tf2onnx. Run by itself, it makes those files."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PROGRAMS = {
    "resnet18": "timm/resnet18.a1_in1k",
    "vit": "google/vit-base-patch16-224",
    "distilgpt2": "distilbert/distilgpt2",
    "whisper": "openai/whisper-tiny",
}
# The file is one that we made, so it is safe to load.
_TORCH_EXPORT = "import sys, torch; torch.onnx.export(torch.export.load(sys.argv[1]), (), sys.argv[2])"


def beside_exporters(graphs: list[Path], folder: Path, peer_python: str, repeats: int, scratch: Path) -> None:
    from measuring import INSPECTOR, measure

    print("\n| Model | The peer | `--no-verify` | Speed-up |\n|---|---|---|---|")
    for file in [*(folder / f"{name}.pt2" for name in PROGRAMS), *(each.with_suffix(".tflite") for each in graphs)]:
        if not file.exists():
            subprocess.run([peer_python, __file__, file], check=True)
        tf2onnx = ["-m", "tf2onnx.convert", "--opset", 18, "--tflite", file, "--output"]
        arguments = ["-c", _TORCH_EXPORT, file] if file.suffix == ".pt2" else tf2onnx
        peer = measure([peer_python, *arguments, file.with_name(f"{file.name}.onnx")], repeats)
        ours = measure([INSPECTOR, "convert", file, scratch / "ours.onnx", "--no-verify"], repeats)
        costs = " | ".join(f"{seconds:.1f} s, {megabytes:,.0f} MB" for seconds, megabytes in (peer, ours))
        print(f"| {file.name} | {costs} | {peer[0] / ours[0]:.1f}× |", flush=True)


def _make_program(file: Path) -> None:
    import torch
    import transformers

    class First(torch.nn.Module):
        def __init__(self, model: torch.nn.Module) -> None:
            super().__init__()
            self.model = model

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return self.model(x)[0]

    name, example = PROGRAMS[file.stem], torch.randn(1, 3, 224, 224)
    if file.stem == "resnet18":
        import timm

        model = timm.create_model(f"hf_hub:{name}", pretrained=True)
    elif file.stem == "vit":
        model = First(transformers.AutoModelForImageClassification.from_pretrained(name))
    elif file.stem == "whisper":
        model, example = First(transformers.AutoModel.from_pretrained(name).encoder), torch.randn(1, 80, 3000)
    else:
        model = First(transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False))
        example = torch.randint(50_000, (1, 32))
    torch.export.save(torch.export.export(model.eval(), (example,)), file)


def _make_tflite(file: Path) -> None:
    """From the frozen graph beside it. NAME.int8.tflite is calibrated on noise."""
    import numpy as np
    import tensorflow as tf

    graph = file.with_name(f"{file.name.partition('.')[0]}.pb")
    converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(str(graph), ["image"], ["Identity"])

    def batches() -> Iterator[list[np.ndarray]]:
        yield from ([each] for each in np.random.default_rng(0).standard_normal((8, 1, 224, 224, 3), np.float32))

    if ".int8" in file.suffixes:
        converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], batches
    file.write_bytes(converter.convert())


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        (_make_program if path.suffix == ".pt2" else _make_tflite)(path)
