"""An image file as an input: what a viewer shows of it, at the input's size."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx_ir as ir

from inspector.compare.samples.preprocessing import ImageSettings
from inspector.errors import InspectorError, first_line
from inspector.graph.nodes import dims, numpy_type, shape_text

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".ppm", ".pgm")


def is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES


def read_image(
    file: Path, value: ir.Value, wanted: Sequence[int] | None, settings: ImageSettings, assumed: list[str]
) -> np.ndarray:
    """`wanted` sizes it where `value` leaves that open. What was done to it is added to `assumed`."""
    shape, dtype = wanted or dims(value) or (), numpy_type(value) or np.dtype("f")
    axis = next((axis for axis in (3, 1) if len(shape) == 4 and shape[axis] in (1, 3)), None)
    if axis is None:
        raise InspectorError(f"{value.name} is {shape_text(dims(value))}, which is not an image of 1 or 3 channels.")
    channels = 3 if shape[axis] == 3 else 1
    image = _decoded(file, channels, dtype, assumed)
    sides = zip(shape[1:3] if axis == 3 else shape[2:], (image.height, image.width), strict=True)
    height, width = (given if isinstance(given, int) else own for given, own in sides)
    pixels = np.asarray(image.resize((width, height))).reshape(1, height, width, -1)
    if image.mode == "F":  # resizing overshoots, and only bytes are clipped on the way
        pixels = pixels.clip(*image.getextrema()).repeat(channels, 3)
    pixels = pixels[..., ::-1] if settings.is_bgr else pixels
    colours = "grey" if channels == 1 else "BGR" if settings.is_bgr else "RGB"
    resized = "" if image.size == (width, height) else f", resized to {height}×{width}"
    if dtype.kind == "f":
        pixels, how = settings.apply(pixels), settings.formula(channels)
    else:
        pixels, how = pixels.round(), f"plain pixels with no mean or std, since {value.name} is {dtype.name}"
    assumed.append(f"the image is fed in {colours}{resized}, as {how}")
    return np.moveaxis(pixels, 3, axis).repeat(shape[0] if isinstance(shape[0], int) else 1, axis=0)


def _decoded(file: Path, channels: int, dtype: np.dtype, assumed: list[str]) -> "Picture":
    from PIL import ExifTags, Image, ImageOps

    try:
        with Image.open(file) as opened:
            if getattr(opened, "is_animated", False):
                assumed.append("only the image's first frame is used")
            if opened.getexif().get(ExifTags.Base.Orientation) in range(2, 9):
                assumed.append("the image is turned upright, as its EXIF orientation says")
            image = ImageOps.exif_transpose(opened)
        if image.mode.startswith(("I", "F")):  # converting these would clip them at 255
            return Image.fromarray(_deep_grey(np.asarray(image), dtype, assumed).astype(np.float32))
        if image.has_transparency_data:
            image = _on_a_ground(image.convert("RGBA"), assumed)
        return image.convert("RGB" if channels == 3 else "L")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InspectorError(first_line(error)) from error


def _deep_grey(pixels: np.ndarray, dtype: np.dtype, assumed: list[str]) -> np.ndarray:
    """Pixels of more than 8 bits, brought to 0..255 with none of their levels lost."""
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise InspectorError("some of its pixels are NaN or infinite.")
    if dtype.kind in "iu" and dtype.itemsize == pixels.dtype.itemsize == 2:
        return pixels
    whites = (1, 255, 65535) if pixels.dtype.kind == "f" else (65535,)
    black, white = next(((0.0, float(each)) for each in whites if low >= 0 and high <= each), (min(low, 0), high))
    assumed.append(f"the image's {pixels.dtype.name} pixels are scaled from {black:g}..{white:g} to 0..255")
    return (pixels.astype(float) - black) * 255 / (white - black or 1)


def _on_a_ground(image: "Picture", assumed: list[str]) -> "Picture":
    """Dropping the alpha would lose a drawing that is all in it. So would a ground of the drawing's own colour."""
    from PIL import Image

    grey, alpha = np.asarray(image.convert("L"), float), np.asarray(image.getchannel("A"), float)
    if alpha.min() == 255:
        return image
    ground = "black" if (grey * alpha).sum() > 127.5 * alpha.sum() else "white"
    assumed.append(f"the image's transparent parts are {ground}")
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image)
