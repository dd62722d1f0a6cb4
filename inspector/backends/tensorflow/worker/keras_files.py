"""Freeze a .keras or HDF5 model, with the Keras that wrote it."""

import importlib
import json
import re
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorflow as tf

from inspector.backends.tensorflow.worker.inlining import inlined
from inspector.backends.tensorflow.worker.keras_allowed import (
    check_allowed,
    drop_training,
    export_line,
    library_for,
    missing_code,
)
from inspector.backends.tensorflow.worker.keras_layers import watching_layers
from inspector.backends.tensorflow.worker.loaded import Loaded
from inspector.backends.tensorflow.worker.state import frozen_function, left_unchanged
from inspector.backends.tensorflow.worker.tables import Contents, with_tables
from inspector.errors import InspectorError


def load_keras(path: Path) -> Loaded:
    is_archive = zipfile.is_zipfile(path) and not h5py.is_hdf5(path)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "model.keras" if is_archive else "model.h5")  # Keras goes by the exact suffix
        version = _copy_archive(path, copy) if is_archive else _copy_hdf5(path, copy)
        keras = importlib.import_module(library_for(version))
        keras.backend.clear_session()
        try:
            return _frozen(keras.models.load_model(str(copy), compile=False))
        except InspectorError:
            raise
        except Exception as error:  # Keras raises every kind
            raise InspectorError(f"Keras {keras.__version__} cannot load it: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    if unknown := re.search(r"(?:Unknown \w+( \w+)?: |Could not locate \w+ )'?([\w>.]+)", str(error)):
        return missing_code(unknown[2].rstrip("."))
    return " ".join(str(error).rsplit("Exception encountered:", 1)[-1].split())[:400]


def _copy_archive(path: Path, copy: Path) -> str:
    """Keras gets the config that was checked. Returns its version."""
    try:
        with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as checked:
            version = json.loads(archive.read("metadata.json"))["keras_version"]
            config = json.loads(archive.read("config.json"))
            drop_training(config)
            check_allowed(config, export_line(path, version))
            checked.writestr("config.json", json.dumps(config))
            for name in dict.fromkeys(
                name for name in archive.namelist() if name != "config.json" and name[-1:] != "/"
            ):
                part = copy.with_name("part")
                with archive.open(name) as member, part.open("wb") as file:
                    shutil.copyfileobj(member, file)
                if name.endswith(".h5"):
                    _hdf5_attributes(part)
                checked.write(part, name)
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InspectorError("it is a zip archive, but not a Keras model.") from error
    return version


def _copy_hdf5(path: Path, copy: Path) -> str:
    """Returns the version of Keras."""
    attributes = _hdf5_attributes(path)
    if "model_config" not in attributes:
        raise InspectorError("it holds weights but no model. Save it with model.save(), not save_weights().")
    version = attributes.get("keras_version", "2.")
    version = version.decode() if isinstance(version, bytes) else version
    check_allowed(json.loads(attributes["model_config"]), export_line(path, version))
    shutil.copyfile(path, copy)
    return version


def _hdf5_attributes(path: Path) -> dict[str, Any]:
    """Of a file that holds all its own weights."""
    try:
        with h5py.File(path, "r") as file:
            if file.visititems_links(lambda name, link: isinstance(link, h5py.ExternalLink) or None) or file.visititems(
                lambda name, item: (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)) or None
            ):
                raise InspectorError("it takes weights from other files, which is not allowed.")
            return dict(file.attrs)
    except OSError as error:
        raise InspectorError("it is not a Keras model, or it is cut short.") from error


def _frozen(model: Any) -> Loaded:
    if not getattr(model, "inputs", None):
        raise InspectorError("it has no input layers. Build it with an Input, or export a SavedModel.")
    names = [tensor._keras_history[0].name for tensor in model.inputs]
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in model.inputs]
    functional = getattr(model, "_functional", None) or model

    def call(*tensors: Any) -> list[Any]:
        inputs = tf.nest.pack_sequence_as(functional.input, tensors) if len(tensors) > 1 else tensors[0]
        return list(tf.nest.flatten(model(inputs, training=False)))

    with watching_layers(model) as layers:
        concrete = tf.function(call, autograph=False).get_concrete_function(*specs)
    variables = concrete.variables  # the function alone does not keep them alive
    keys: list[str] = []
    for tensor in model.outputs:
        layer = tensor._keras_history[0].name
        keys.append(f"{layer}_{len(keys)}" if layer in (*keys, *names) else layer)

    def run(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        with left_unchanged(variables):
            results = concrete(*(tf.constant(arrays[name]) for name in names))
        return {key: result.numpy() for key, result in zip(keys, results, strict=True)}

    inputs = {name: tensor.name for name, tensor in zip(names, concrete.inputs, strict=False)}
    outputs = {key: tensor.name for key, tensor in zip(keys, concrete.outputs, strict=True)}
    ends = [tensor.op.name for tensor in (*concrete.outputs, *concrete.inputs[: len(names)])]
    graph_def = with_tables(inlined(frozen_function(concrete), ends), _tables(model, concrete))
    return Loaded(graph_def, inputs, outputs, run, layers)


def _tables(model: Any, concrete: Any) -> dict[str, Contents]:
    """Freezing leaves a placeholder for each lookup table. These are their contents, by its name."""
    placeholders = {id(handle): inner.op.name for handle, inner in concrete.graph.captures}
    tables = (layer.lookup_table for layer in model._flatten_layers() if hasattr(layer, "lookup_table"))
    return {
        placeholders[id(table.resource_handle)]: Contents(*map(tf.make_tensor_proto, _sorted(*table.export())))
        for table in tables
        if id(getattr(table, "resource_handle", None)) in placeholders
    }


def _sorted(keys: Any, values: Any) -> tuple[np.ndarray, np.ndarray]:
    """A table's own order changes from run to run."""
    order = np.argsort(keys.numpy())
    return keys.numpy()[order], values.numpy()[order]
