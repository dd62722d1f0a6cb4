"""IR files from OpenVINO's own converter."""

import os
import sys

sys.modules["openvino_telemetry"] = None  # or the import below would report usage
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino  # noqa: E402


def to_openvino(path, half=False):
    openvino.save_model(openvino.convert_model(path), path.with_name("theirs.xml"), compress_to_fp16=half)
    return path.with_name("theirs.xml")
