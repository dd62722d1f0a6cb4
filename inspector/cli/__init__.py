"""The `inspector` command."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from inspector.backends import TARGET_NAMES
from inspector.errors import InspectorError, explain
from inspector.startup import import_onnx_ir_quickly, leave_nothing_behind

__all__ = ["main"]

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit code: 0 for a match, 1 for a mismatch or an incomplete check, 2 for bad usage or input."""
    try:
        arguments = _parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    import_onnx_ir_quickly()  # after parsing, so that --help is quick
    from inspector.cli import commands, printing

    try:
        return int(getattr(commands, arguments.command)(arguments))
    except BrokenPipeError:
        return EXIT_BAD_INPUT
    except Exception as error:  # an uncaught one would exit with 1, which means a mismatch
        if os.environ.get("INSPECTOR_DEBUG"):
            raise
        bug = f"something went wrong inside Graph Inspector: {error!r:.300}. INSPECTOR_DEBUG=1 shows where."
        where = "" if isinstance(error, InspectorError) else f"{arguments.model}: "
        if isinstance(error, InspectorError) and error.details:
            printing.say(error.details, sys.stderr)
        printing.say(f"inspector: {where}{explain(error) or bug}", sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def run() -> None:
    """The process's entry point."""
    # Every step's graph stays alive, so tracing its many small objects frees nothing. Only `compare` drops graphs.
    gc.set_threshold(1_000_000 if "compare" in sys.argv[1:2] else 0)
    leave_nothing_behind(signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = main()
    gc.freeze()  # and tearing them down at exit is no use either
    sys.exit(code)


def named_shape(text: str) -> tuple[str, list[int | None] | None]:
    name, equals, sizes = text.rpartition("=")
    if not equals:
        return text, None
    try:
        shape = [None if size.strip() in ("?", "-1") else int(size) for size in sizes.split(",") if sizes]
        if any(size is not None and size < 1 for size in shape):
            raise ValueError
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME or NAME=1,224,224,3") from None
    return name, shape


def _tolerance(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError("a tolerance lies between 0 and 1")
    return float(text)


def _decibels(text: str) -> float:
    if not 0 < float(text) < 200:
        raise argparse.ArgumentTypeError("an SNR lies between 0 and 200 dB")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    model = argparse.ArgumentParser(add_help=False)
    model.add_argument(
        "--input",
        action="append",
        default=[],
        type=named_shape,
        metavar="NAME[=1,224,224,3]",
        help="start at this tensor, which may be an inner one, and optionally fix its shape; repeatable",
    )
    model.add_argument("--output", action="append", default=[], metavar="NAME", help="end at this tensor; repeatable")
    model.add_argument(
        "--signature", metavar="NAME", help="of a SavedModel or a .tflite file (default: serving_default)"
    )
    model.add_argument(
        "--weights", type=Path, metavar="FILE", help="of a Caffe or Paddle model (default: the file beside it)"
    )
    model.add_argument(
        "--feed",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a sample (.npz, .npy, .bin, .pb or an image) or a folder of them; repeatable (default: random ones)",
    )
    images = model.add_argument_group("images", "A float input gets (pixel - mean) / std, for pixels of 0 to 255.")
    images.add_argument("--preprocess", type=str.lower, choices=["imagenet"], help="a preset for the mean and std")
    images.add_argument("--mean", metavar="M[,M,M]", help="for each channel, in the order fed (default: 0)")
    images.add_argument("--std", metavar="S[,S,S]", help="likewise (default: 255)")
    images.add_argument("--bgr", action="store_true", help="feed blue first")
    model.set_defaults(source=None, target=None, fp16=False, converted=None, report=[], tolerance=None, reach=None)

    target = argparse.ArgumentParser(add_help=False)
    target.add_argument("model", type=Path, metavar="MODEL", help="a model, or a saved project")
    target.add_argument("--source", type=Path, metavar="MODEL", help="where a project's model is now")
    target.add_argument("--target", choices=TARGET_NAMES, help="the runtime to write for (default: onnx)")
    target.add_argument("--fp16", action="store_true", help="add the half-precision pass")

    parser = argparse.ArgumentParser(
        prog="inspector", description="Convert a model, and see what each pass changed and which layer is wrong."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    convert = commands.add_parser(
        "convert", parents=[model, target], help="convert a model and check it layer by layer"
    )
    convert.add_argument("out", type=Path, metavar="OUT", help="a file, or a folder for MACE and NNIR")
    convert.add_argument("--skip", action="append", default=[], metavar="PASS", help="leave a pass out; repeatable")
    convert.add_argument("--until", metavar="PASS", help="stop after this pass")
    convert.add_argument("--finish", action="store_true", help="after a project's steps, run the rest of its passes")
    convert.add_argument("--opset", type=int, metavar="N", help="the export's opset, from 13 on")
    convert.add_argument("--keep-unsupported", action="store_true", help="export unsupported ops in their own domain")
    convert.add_argument("--no-verify", action="store_true", help="do not run the models")
    compare = commands.add_parser("compare", parents=[model], help="find the faults in another tool's conversion")
    compare.add_argument("model", type=Path, metavar="MODEL", help="the source model, or the project of a comparison")
    compare.add_argument(
        "converted",
        nargs="?",
        type=Path,
        metavar="CONVERTED",
        help="any model that opens, or tensors dumped from a device",
    )
    compare.add_argument("--source", type=Path, metavar="MODEL", help="where a project's source is now")
    compare.add_argument("--repair", type=Path, metavar="OUT.onnx", help="write the model with its faults mended")
    for command in (convert, compare):
        command.add_argument(
            "--report", action="append", default=[], type=Path, metavar="FILE", help=".json, .csv or .html; repeatable"
        )
        command.add_argument(
            "--tolerance", type=_tolerance, metavar="T", help="for floating-point layers, such as 1e-3"
        )
        command.add_argument(
            "--reach",
            type=_decibels,
            metavar="DB",
            help="keep the fewest layers in float that give the outputs this SNR",
        )
    commands.add_parser(
        "info", parents=[model, target], help="list parameters, MACs, inputs, outputs, op counts and problems"
    )
    commands.add_parser("passes", parents=[model, target], help="list each pass with its sites and refusals")
    return parser
