"""What a file that could not be opened really holds, and what to do about it."""

import re
import zipfile
from pathlib import Path

from google.protobuf.message import DecodeError

from inspector.backends.protobuf.schemas import message_classes

_START_BYTES = 4096
_LARGEST_PARSED = 2**29
_AS_ONNX = "which we do not read. Open the model that it was made from, or export it as ONNX"
AS_PT2 = 'Save it with torch.export.save(torch.export.export(model.eval(), (example,)), "model.pt2")'
_TORCH = f"what torch.save writes: weights or a pickled module, and no graph. {AS_PT2}"
_SCRIPT = f"TorchScript, which is code and is never run. {AS_PT2}"
_ARCHIVE = "an archive. Unpack it, and open the model inside"

# No model starts like one of these.
_PLACEHOLDERS = {
    rb"\Z": "empty",
    rb"version https://git-lfs": "a Git LFS pointer, not the model. Fetch the model with `git lfs pull`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)": "a web page, not the model. Download the raw file",
}
_FOREIGN = {
    rb"(?s).{4}ORTM": f"an ONNX Runtime .ort model, {_AS_ONNX}",
    rb"(?s).{8}\{\s*\"": f"a safetensors file, which holds weights but no graph. Load them into the model. {AS_PT2}",
    rb"GGUF": f"a GGUF model, {_AS_ONNX}",
    rb"\x80\x02\x8a\x0a": _TORCH,
    rb"\x80[\x02-\x05]": "a Python pickle, which is never loaded. Export the model as ONNX, or as an inference model",
    rb"\x1f\x8b|7z\xbc\xaf|\xfd7zXZ|(?s:.{257}ustar)": _ARCHIVE,
    rb"\x93NUMPY|\x89PNG|\xff\xd8\xff": "data, not a model. Give it to a model with --feed, or Compare > Inputs",
}
_FOREIGN_SUFFIXES = {
    ".mlmodel .mlpackage": f"a Core ML model, {_AS_ONNX}",
    ".engine .plan .trt": f"a TensorRT engine, {_AS_ONNX}",
    ".bin": "perhaps the weights of an OpenVINO or an ncnn model. Open its .xml or .param",
    ".cfg .weights": f"perhaps a Darknet model, {_AS_ONNX}",
    ".ckpt .meta .index": "a checkpoint. Save the model as a SavedModel, freeze it, or export it as ONNX",
    ".pdiparams .pdparams": "the weights of a Paddle model. Open its .pdmodel or .json",
}
_TEXTS = {
    rb"(?s)\A.{4}TFL3": ("a TensorFlow Lite model", ".tflite"),
    rb"(?m)^\W*node\s*\{": ("a TensorFlow GraphDef in text form", ".pbtxt"),
    rb"(?m)^\W*layers?\s*\{": ("a Caffe network", ".prototxt"),
    rb"\W*\"base_code\"": ("a Paddle program", ".json"),
    rb"\A\W*7767517": ("an ncnn model", ".param"),
    rb"\A\W*(\?xml[^>]*>\W*)?net\s": ("an OpenVINO model", ".xml"),
    rb"\A\x89HDF": ("HDF5, as Keras writes it", ".h5"),
}
# For each format, a path of fields that ends in an op's name.
_PROTOBUFS = {
    ("an ONNX model", ".onnx"): (7, 1, 4),
    ("a TensorFlow GraphDef", ".pb"): (1, 2),
    ("a Caffe model", ".caffemodel"): (100, 2),
    ("a Paddle program", ".pdmodel"): (1, 4, 3),
}


def why_no_model(path: Path) -> str | None:
    """Worth asking before a file is parsed, since an empty message is valid protobuf."""
    start = _start_of(path)
    return next((f"is {what}." for pattern, what in _PLACEHOLDERS.items() if re.match(pattern, start)), None)


def what_it_is(path: Path) -> str | None:
    """None if it seems to be what its suffix says, or cannot be told."""
    start, suffix = _start_of(path), path.suffix.lower()
    found = next((what for pattern, what in _FOREIGN.items() if re.match(pattern, start)), None)
    ours = next((kind for pattern, kind in _TEXTS.items() if re.search(pattern, start)), None)
    if start.startswith(b"PK\x03\x04"):
        found, ours = _inside_zip(path)
    ours = ours or (None if found else _protobuf_kind(path))
    if ours is not None:
        is_named_right = suffix == ours[1] or (suffix, ours[1]) == (".hdf5", ".h5") or path.name == "__model__"
        return None if is_named_right else f"it is {ours[0]}, so its name should end in {ours[1]}."
    found = next((what for suffixes, what in _FOREIGN_SUFFIXES.items() if suffix in suffixes.split()), found)
    found = found or (_TORCH if suffix in (".pt", ".pth", ".torchscript") else None)
    return found and f"it is {found}."


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _inside_zip(path: Path) -> tuple[str | None, tuple[str, str] | None]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None, None
    if "config.json" in names:
        return None, ("a Keras model", ".keras")
    if any(name.endswith(("/archive_format", "serialized_exported_program.json")) for name in names):
        return None, ("a PyTorch exported program", ".pt2")
    if any(name.endswith("/constants.pkl") for name in names):
        return _SCRIPT, None
    return _TORCH if any(name.endswith("data.pkl") for name in names) else _ARCHIVE, None


def _protobuf_kind(path: Path) -> tuple[str, str] | None:
    data = path.read_bytes() if path.stat().st_size < _LARGEST_PARSED else b""
    for kind, numbers in _PROTOBUFS.items():
        found = [data]
        try:
            for number in numbers:
                message = message_classes("probe", {"Probe": f"{number} field bytes[]"}, {})["Probe"]
                found = message.FromString(found[0]).field[:1] if found else []
        except DecodeError:
            continue
        if found and found[0].isascii() and found[0].decode().isidentifier():
            return kind
    return None
