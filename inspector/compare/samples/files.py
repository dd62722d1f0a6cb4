"""A sample from a file: arrays by name, one array, or an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.errors import InspectorError, first_line
from inspector.graph.nodes import dims, name_of, numpy_type, shape_text
from inspector.workers.tensor_files import read_arrays

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
SUFFIXES = (".npz", ".npy", *IMAGE_SUFFIXES)


@dataclass(frozen=True)
class ImageSettings:
    """A float input gets (pixel − mean) × scale, where pixels run from 0 to 255 and `mean` is in the fed order."""

    mean: tuple[float, float, float] = (0, 0, 0)
    scale: float | None = None
    """None is 1/255."""
    is_bgr: bool = False


def files_at(path: Path) -> list[Path]:
    """A folder stands for the arrays and images in it, but for hidden files."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.iterdir() if file.suffix.lower() in SUFFIXES and not file.name.startswith("."))
    if not (found := sorted(filter(Path.is_file, files))):
        raise InspectorError(f"Cannot feed {path}: it holds no .npz, .npy or image files.")
    return found


def is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES


def read_sample(
    file: Path, graph: ir.Graph, shapes: dict[str, tuple[int, ...]], image: ImageSettings
) -> dict[str, np.ndarray]:
    """An image is resized to its input's entry in `shapes`, if there is one."""
    try:
        if is_image(file):
            value = _only_input(graph)
            return {name_of(value): _fit(value, _image(file, value, shapes.get(name_of(value)), image))}
        return _by_name(graph, read_arrays(file))
    except InspectorError as error:
        raise InspectorError(f"Cannot feed {file}: {error}") from error


def _only_input(graph: ir.Graph) -> ir.Value:
    if len(graph.inputs) != 1:
        raise InspectorError(f"it holds one array, and the model has {len(graph.inputs)} inputs. Use an .npz file.")
    return graph.inputs[0]


def _by_name(graph: ir.Graph, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if "" in arrays:
        arrays = {name_of(_only_input(graph)): arrays[""]}
    inputs = {name_of(value): value for value in graph.inputs}
    arrays = {f"{key}:0" if f"{key}:0" in inputs and key not in inputs else key: array for key, array in arrays.items()}
    if arrays.keys() != inputs.keys():
        raise InspectorError(
            f"it holds {', '.join(arrays) or 'nothing'}, and the model's inputs are {', '.join(inputs)}."
        )
    return {name: _fit(value, arrays[name]) for name, value in inputs.items()}


def _fit(value: ir.Value, array: np.ndarray) -> np.ndarray:
    shape, dtype = dims(value), numpy_type(value)
    if shape is not None and (
        len(shape) != array.ndim or any(isinstance(d, int) and d != n for d, n in zip(shape, array.shape, strict=True))
    ):
        raise InspectorError(f"{value.name} is {shape_text(array.shape)}, and the model takes {shape_text(shape)}.")
    if dtype is None or (dtype.kind == "O" and array.dtype.kind in "SU"):
        return array
    with np.errstate(all="ignore"):
        is_lossless = array.dtype.kind in "biuf" and (dtype.kind == "f" or np.array_equal(array.astype(dtype), array))
    if not is_lossless or dtype.kind == "O":
        raise InspectorError(f"{value.name} is {array.dtype.name}, and the model takes {dtype.name}.")
    return array.astype(dtype)


def _image(file: Path, value: ir.Value, wanted: Sequence[int] | None, settings: ImageSettings) -> np.ndarray:
    """Colour or grey, resized to the input."""
    from PIL import Image

    shape = wanted or dims(value) or ()
    axis = next((axis for axis in (3, 1) if len(shape) == 4 and shape[axis] in (1, 3)), None)
    if axis is None:
        raise InspectorError(f"{value.name} is {shape_text(dims(value))}, which is not an image of 1 or 3 channels.")
    try:
        with Image.open(file) as opened:
            image = opened.convert("RGB" if shape[axis] == 3 else "L")
    except (OSError, Image.DecompressionBombError) as error:
        raise InspectorError(first_line(error)) from error
    sides = zip(shape[1:3] if axis == 3 else shape[2:], (image.height, image.width), strict=True)
    height, width = (given if isinstance(given, int) else own for given, own in sides)
    pixels = np.asarray(image.resize((width, height))).reshape(1, height, width, -1)
    pixels = pixels[..., ::-1] if settings.is_bgr else pixels
    if (numpy_type(value) or np.dtype("f")).kind == "f":
        scale = 1 / 255 if settings.scale is None else settings.scale
        pixels = (pixels - np.array(settings.mean[: pixels.shape[-1]], float)) * scale
    return np.moveaxis(pixels, 3, axis).repeat(shape[0] if isinstance(shape[0], int) else 1, axis=0)
