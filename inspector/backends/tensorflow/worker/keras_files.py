"""Freeze a .keras or HDF5 model, with the Keras that wrote it."""

import importlib
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from inspector.backends.tensorflow.worker.inlining import inlined
from inspector.backends.tensorflow.worker.loaded import Loaded
from inspector.backends.tensorflow.worker.safety import why_unsafe
from inspector.errors import InspectorError

_KERAS_MODULES = re.compile(r"(tf_keras|keras|builtins)(\..*)?")
_RUNS_OWN_CODE = ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer")
# Keras 2 stores `x + y` or `tf.concat(...)` as the name of a function, which loading then calls.
_PLAIN_FUNCTIONS = re.compile(
    r"(compat\.v1\.)?((math|nn|linalg|image|signal|bitwise|dtypes|__operators__)\.[a-z_0-9]+"
    r"|abs|add|argmax|broadcast_to|cast|clip_by_value|concat|convert_to_tensor|einsum|expand_dims|fill|gather(_nd)?"
    r"|identity|matmul|one_hot|ones(_like)?|pad|range|reduce_\w+|repeat|reshape|reverse|roll|shape|size|slice|split"
    r"|squeeze|stack|stop_gradient|strided_slice|tile|transpose|unstack|where|zeros(_like)?)"
)


def load_keras(path: Path) -> Loaded:
    is_archive = zipfile.is_zipfile(path) and not h5py.is_hdf5(path)
    version, config = _read_archive(path) if is_archive else _read_hdf5(path)
    for entry in _entries(config):
        _check_holds_no_code(entry)
    keras = importlib.import_module("tf_keras" if version.startswith(("1.", "2.")) else "keras")
    keras.backend.clear_session()
    try:
        with tempfile.TemporaryDirectory() as folder:  # Keras goes by the exact suffix
            copy = shutil.copyfile(path, Path(folder, "model.keras" if is_archive else "model.h5"))
            model = keras.models.load_model(str(copy), compile=False)
        return _frozen(model)
    except InspectorError:
        raise
    except Exception as error:  # Keras raises every kind
        raise InspectorError(f"Keras {keras.__version__} cannot load it: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    if unknown := re.search(r"(?:Unknown \w+( \w+)?: |Could not locate \w+ )'?([\w>.]+)", str(error)):
        return f"it uses {unknown[2].rstrip('.')}, whose Python code is not in the file. Export a SavedModel instead."
    return " ".join(str(error).rsplit("Exception encountered:", 1)[-1].split())[:400]


def _read_archive(path: Path) -> tuple[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("metadata.json"))["keras_version"], json.loads(archive.read("config.json"))
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InspectorError("it is a zip archive, but not a Keras model.") from error


def _read_hdf5(path: Path) -> tuple[str, Any]:
    try:
        with h5py.File(path, "r") as file:
            version, config = file.attrs.get("keras_version", "2."), file.attrs.get("model_config")
            if file.visititems_links(lambda name, link: isinstance(link, h5py.ExternalLink) or None) or file.visititems(
                lambda name, item: (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)) or None
            ):
                raise InspectorError("it takes weights from other files, which is not allowed.")
    except OSError as error:
        raise InspectorError("it is not a Keras model, or it is cut short.") from error
    if config is None:
        raise InspectorError("it holds weights but no model. Save it with model.save(), not save_weights().")
    return version.decode() if isinstance(version, bytes) else version, json.loads(config)


def _entries(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict) and "class_name" in config:
        yield config
    for part in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
        yield from _entries(part)


def _check_holds_no_code(entry: dict[str, Any]) -> None:
    kind, settings = entry["class_name"], entry["config"] if isinstance(entry.get("config"), dict) else {}
    name, reason = settings.get("name", kind), None
    if kind in _RUNS_OWN_CODE:
        reason = f"{name} is a {kind.strip('_')} layer"
    elif not _KERAS_MODULES.fullmatch(entry.get("module") or "keras"):
        reason = f"{name} comes from the module {entry['module']}"
    elif kind in ("TFOpLambda", "SlicingOpLambda") and not _PLAIN_FUNCTIONS.fullmatch(str(settings.get("function"))):
        reason = f"{name} calls tf.{settings.get('function')}"
    elif kind == "TensorFlowOpLayer" and why_unsafe(op := settings.get("node_def", {}).get("op", "")):
        reason = f"{name} runs the op {op}"
    if reason:
        raise InspectorError(
            f"{reason}, so loading it would run the model's own Python. "
            "If you trust it, load it yourself and export a SavedModel, which holds no code."
        )


def _frozen(model: Any) -> Loaded:
    if not getattr(model, "inputs", None):
        raise InspectorError("it has no input layers. Build it with an Input, or export a SavedModel.")
    names = [tensor._keras_history[0].name for tensor in model.inputs]
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in model.inputs]
    functional = getattr(model, "_functional", None) or model

    def call(*tensors: Any) -> list[Any]:
        inputs = tf.nest.pack_sequence_as(functional.input, tensors) if len(tensors) > 1 else tensors[0]
        return list(tf.nest.flatten(model(inputs, training=False)))

    concrete = tf.function(call, autograph=False).get_concrete_function(*specs)
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=False, aggressive_inlining=True)
    keys: list[str] = []
    for tensor in model.outputs:
        layer = tensor._keras_history[0].name
        keys.append(f"{layer}_{len(keys)}" if layer in (*keys, *names) else layer)

    def run(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        results = concrete(*(tf.constant(arrays[name]) for name in names))
        return {key: result.numpy() for key, result in zip(keys, results, strict=True)}

    inputs = {name: tensor.name for name, tensor in zip(names, frozen.inputs, strict=True)}
    outputs = {key: tensor.name for key, tensor in zip(keys, frozen.outputs, strict=True)}
    ends = [tensor.op.name for tensor in (*frozen.outputs, *frozen.inputs)]
    return Loaded(inlined(frozen.graph.as_graph_def(), ends), inputs, outputs, run)
