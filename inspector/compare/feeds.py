"""The inputs that both models run on: seeded random data, or the user's file."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx_ir as ir

from inspector.errors import InspectorError, first_line
from inspector.graph.boundary import declared_shapes
from inspector.graph.nodes import attribute, dims, input_of, name_of, numpy_type, optional_input, shape_text

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
MAX_RANDOM_ELEMENTS = 2**28


@dataclass(frozen=True)
class ImageSettings:
    """A float input gets (pixel − mean) × scale, where pixels run from 0 to 255 and `mean` is in the fed order."""

    mean: Sequence[float] = (0, 0, 0)
    scale: float | None = None
    """None is 1/255."""
    is_bgr: bool = False


@dataclass(frozen=True)
class Feed:
    file: Path | None = None
    """None for random data."""
    seed: int = 0
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The shapes to give random data or an image, where the model leaves them open."""
    image: ImageSettings = ImageSettings()

    def __str__(self) -> str:
        return self.file.name if self.file else f"random input (seed {self.seed})"

    def input_shapes(self, graph: ir.Graph) -> Mapping[str, Sequence[int]]:
        if self.file is None:
            return {**default_shapes(graph), **self.shapes}
        return {name: array.shape for name, array in self.arrays(graph).items()}

    def arrays(self, graph: ir.Graph) -> dict[str, np.ndarray]:
        if self.file is None:
            random, shapes = np.random.default_rng(self.seed), self.input_shapes(graph)
            return {name_of(value): _random(random, value, shapes.get(name_of(value))) for value in graph.inputs}
        try:
            if self.file.suffix.lower() in IMAGE_SUFFIXES:
                value = _only_input(graph)
                return {
                    name_of(value): _fit(value, _image(self.file, value, self.shapes.get(name_of(value)), self.image))
                }
            return _by_name(graph, read_arrays(self.file))
        except InspectorError as error:
            raise InspectorError(f"Cannot feed {self.file}: {error}") from error


def read_arrays(file: Path) -> dict[str, np.ndarray]:
    """An .npz by name, or an .npy under the name ""."""
    try:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            return dict(loaded)
    except OSError as error:
        raise InspectorError(f"{error.strerror or error}.") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InspectorError("it is not an .npz or .npy file of plain arrays, or an image.") from error


def default_shapes(graph: ir.Graph) -> dict[str, tuple[int, ...]]:
    """A batch of one, and sides that differ and survive five halvings. Dimensions named alike get one size."""
    chosen: dict[object, int] = {}
    shapes = {}
    for value in graph.inputs:
        if (shape := dims(value)) is None:
            continue
        names = declared_shapes(graph).get(name_of(value), ())
        sides, sizes = iter(range(64, 2**20, 32)), []
        for axis, dim in enumerate(shape):
            name = names[axis] if axis < len(names) and names.count(names[axis]) == 1 else None
            is_batch = (axis == 0 and len(shape) > 1) or "batch" in str(name).lower()
            sizes.append(
                dim if isinstance(dim, int) else chosen.setdefault(name or dim, 1 if is_batch else next(sides))
            )
        shapes[name_of(value)] = tuple(sizes)
    return shapes


def _random(random: np.random.Generator, value: ir.Value, shape: Sequence[int] | None) -> np.ndarray:
    dtype = numpy_type(value)
    if dtype is None:
        raise InspectorError(f"The input {value.name} is not a tensor of a known type, so it cannot be fed.")
    if shape is None:
        raise InspectorError(f"The input {value.name} has no shape. Give it one, or feed it from a file.")
    if np.prod(shape, dtype=float) > MAX_RANDOM_ELEMENTS:
        raise InspectorError(f"The input {value.name} is {shape_text(shape)}; random data stops at 2^28 elements.")
    if dtype.kind == "O":
        return np.full(shape, "")
    if dtype.kind in "biu":
        # Wider integers are mostly indices, masks and counts, for which 0 and 1 are safe.
        high = np.iinfo(dtype).max + 1 if dtype.name in ("uint8", "int8") else 2
        high = min(_table_length(value) or high, 2 if dtype.kind == "b" else np.iinfo(dtype).max + 1)
        return np.asarray(random.integers(0 if np.prod(shape) > 1 else 1, high, shape)).astype(dtype)
    return np.asarray(random.standard_normal(shape)).astype(dtype)


def _table_length(ids: ir.Value) -> int | None:
    """The rows of the smallest table that these integers are looked up in."""
    lengths, pending = [], [ids]
    while pending:
        for node, index in pending.pop().uses():
            if index == 0 and node.op_type in ("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "ExpandDims"):
                pending.append(node.outputs[0])
            elif index == 1 and node.op_type in ("Gather", "GatherV2"):
                table = input_of(node)
                while (producer := table.producer()) is not None and producer.op_type == "Identity":
                    table = input_of(producer)
                if table.const_value is not None:
                    shape = table.const_value.shape.numpy()
                    axis = optional_input(node, 2)
                    is_first = not attribute(node, "axis", 0) and (
                        axis is None or (axis.const_value is not None and not axis.const_value.numpy().any())
                    )
                    lengths.append(shape[0] if is_first and shape else 2)
    return max(min(lengths), 2) if lengths else None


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
