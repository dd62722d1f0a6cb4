"""What a Keras config may name. Loading imports and calls whatever it names, so all else is refused beforehand."""

import importlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inspector.backends.tensorflow.worker.safety import why_unsafe
from inspector.errors import InspectorError

_CLASSES = re.compile(
    # Models, and plain data.
    r"Functional|Model|Sequential|__(bytes|ellipsis|keras_tensor|numpy|slice|tensor|tuple|typespec)__|TensorShape|TypeSpec"
    # Layers.
    r"|((Adaptive|Global)?(Average|Max)Pooling|(Depthwise|Separable)?Conv|ConvLSTM|Cropping|LocallyConnected"
    r"|SpatialDropout|UpSampling|ZeroPadding)[123]D|Conv[123]DTranspose|(GRU|LSTM|SimpleRNN)(Cell)?|CuDNN(GRU|LSTM)"
    r"|(Batch|Group|Layer|RMS|Spectral|SyncBatch|Unit)?Normalization|BatchNormalizationV[12]|(Leaky|P|Thresholded)?ReLU"
    r"|(Additive|GroupQuery|GroupedQuery|MultiHead)?Attention|(Alpha|Gaussian)?Dropout|(Einsum|Ternary)?Dense"
    r"|Activation|ActivityRegularization|Add|Average|Bidirectional|Concatenate|Dot|ELU|(Reversible)?Embedding|Flatten"
    r"|GaussianNoise|Identity|InputLayer|Layer|Masking|Maximum|Minimum|Multiply|Permute|RNN|RepeatVector|Reshape|Softmax"
    r"|StackedRNNCells|Subtract|TimeDistributed|AddLoss|AddMetric|SlicingOpLambda|TFOpLambda|TensorFlowOpLayer"
    # Preprocessing.
    r"|AugMix|AutoContrast|CategoryEncoding|CenterCrop|ContrastLimitedAdaptiveHistogramEqualization|CutMix"
    r"|Discretization|Equalization|HashedCrossing|Hashing|(Integer|String)Lookup|MaxNumBoundingBoxes|(Mel|STFT)Spectrogram"
    r"|MixUp|Mosaic|Pipeline|RandAugment|Rescaling|Resizing|Solarization|TextVectorization"
    r"|Random(Brightness|ColorDegeneration|ColorJitter|Contrast|Crop|ElasticTransform|Erasing|Flip|FourierFeatures"
    r"|GaussianBlur|Grayscale|Height|Hue|Invert|Perspective|Posterization|Rotation|Saturation|Sharpness|Shear"
    r"|Translation|Width|Zoom)"
    # The layers of keras.applications.
    r"|CustomScaleLayer|LayerScale|StochasticDepth"
    # Initialisers, regularisers, constraints and data types.
    r"|Constant|(Glorot|He|Lecun|Random)(Normal|Uniform)|Ones|Orthogonal|STFT|TruncatedNormal|VarianceScaling|Zeros"
    r"|L1|L1L2|L2|OrthogonalRegularizer|(Max|MinMax|Unit)Norm|NonNeg|RadialConstraint|Policy(V1)?|DTypePolicyMap"
    r"|(AWQ|Float|GPTQ|Int4|Quantized|QuantizedFloat8)?DTypePolicy|(Float8|Int4|Int8|Ternary)QuantizationConfig"
    r"|AbsMaxQuantizer|SeedGenerator"
)
_ACTIVATIONS = re.compile(
    r"[cgs]?elu|exponential|glu|hard_(shrink|sigmoid|silu|swish|tanh)|leaky_relu|linear|log_(sigmoid|softmax)|mish|relu6?"
    r"|sigmoid|silu|soft(_shrink|max|plus|sign)|sparse(_plus|_sigmoid|max)|squareplus|swish|tanh(_shrink)?|threshold"
)
# Keras 3 stores `x + y` or `keras.ops.sort(x)` as a class of one of these modules.
_OPS_MODULES = re.compile(r"keras\.src\.ops\.(core|einops|image|linalg|math|nn|numpy)")
# Keras 2 stores them as the name of a function.
_TF_FUNCTIONS = re.compile(
    r"(compat\.v1\.)?((math|nn|linalg|image|signal|bitwise|dtypes|__operators__)\.[a-z_0-9]+"
    r"|quantization\.(fake_quant_with_min_max_\w+|quantize_and_dequantize(_v2)?)"
    r"|abs|add|approx_top_k|argmax|argmin|argsort|batch_gather|(batch_to_space|space_to_batch)(_nd)?|bitcast|boolean_mask"
    r"|broadcast_(to|dynamic_shape)|cast|clip_by_(value|norm|average_norm|global_norm)|concat|conv|convert_to_tensor"
    r"|depth_to_space|(floor_|real|truncate)?div|dynamic_(partition|stitch)|einsum|ensure_shape|expand_dims"
    r"|extract_(image|volume)_patches|eye|fill|gather(_nd)?|histogram_fixed_width(_bins)?|identity(_n)?|linspace|matmul"
    r"|meshgrid|norm|one_hot|ones(_like)?|pad|parallel_stack|range|rank|reduce_\w+|repeat|reshape|reverse(_sequence)?"
    r"|roll|scatter_nd|searchsorted|sequence_mask|shape(_n)?|size|slice|sort|space_to_depth|split|squeeze|stack"
    r"|stop_gradient|strided_slice|tensor_scatter_nd_(add|max|min|sub|update)|tensordot|tile|to_(double|float|int32|int64)"
    r"|transpose|truncatemod|unique(_with_counts)?|unravel_index|unstack|where|zeros(_like)?)"
)
_MODULES = re.compile(r"(tf_)?keras(\.\w+)*|tensorflow\.python\.ops\.init_ops(_v2)?")
_RUNS_OWN_CODE = ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer")


def drop_training(config: Any) -> None:
    """Keras would load the optimiser and the losses of an inner model, and nothing here needs them."""
    for entry in _entries(config):
        entry.pop("compile_config", None)


def export_line(path: Path, version: str) -> str:
    """The Python with which a user turns a Keras file into a SavedModel beside it."""
    library, folder = library_for(version), str(path.with_name(f"{path.stem}_saved_model"))
    loaded = f"{library}.models.load_model({str(path)!r}, compile=False, safe_mode=False)"
    return f"import {library}; {loaded}.export({folder!r})"


def library_for(version: str) -> str:
    return "tf_keras" if version.startswith(("1.", "2.")) else "keras"


def check_allowed(config: Any, how_to_export: str = "model.export(FOLDER)") -> None:
    for entry in _entries(config):
        kind, settings = str(entry["class_name"]), entry["config"] if isinstance(entry.get("config"), dict) else {}
        name = settings.get("name", kind)
        if reason := _why_it_runs_code(entry, kind, settings):
            raise InspectorError(
                f"{name} {reason}, so loading it would run the model's own Python. "
                f"If you trust it, export it as a SavedModel, which holds no code, and open that: {how_to_export}"
            )
        if unlisted := _unlisted(entry, kind):
            raise InspectorError(missing_code(unlisted))
        if not _is_in_the_config(settings.get("vocabulary")):
            raise InspectorError(
                f"{name} takes its vocabulary from another file, which is not allowed. Give the layer a list of words."
            )


def missing_code(name: str) -> str:
    return f"it uses {name}, whose Python code is not in the file. Export a SavedModel instead."


def _entries(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict) and "class_name" in config:
        yield config
    for part in config.values() if isinstance(config, dict) else config if isinstance(config, list) else ():
        yield from _entries(part)


def _why_it_runs_code(entry: dict[str, Any], kind: str, settings: dict[str, Any]) -> str | None:
    module = str(entry.get("module") or "keras")
    if kind in _RUNS_OWN_CODE:
        return f"is a {kind.strip('_')} layer"
    # Keras files its own activations under builtins.
    is_activation = (kind, module) == ("function", "builtins") and not _unlisted(entry, kind)
    if not is_activation and not _MODULES.fullmatch(module):
        return f"{entry.get('config') if kind == 'function' else ''} comes from the module {module}".lstrip()
    if kind in ("TFOpLambda", "SlicingOpLambda") and not _TF_FUNCTIONS.fullmatch(str(settings.get("function"))):
        return f"calls tf.{settings.get('function')}"
    if kind == "TensorFlowOpLayer" and why_unsafe(op := settings.get("node_def", {}).get("op", "")):
        return f"runs the op {op}"
    return None


def _unlisted(entry: dict[str, Any], kind: str) -> str | None:
    name, module = str(entry.get("config")) if kind == "function" else kind, str(entry.get("module"))
    if _OPS_MODULES.fullmatch(module) and kind != "function":
        found = getattr(importlib.import_module(module), name, None)
        is_listed = isinstance(found, type) and found.__module__ == module
    else:
        is_listed = bool((_ACTIVATIONS if kind == "function" else _CLASSES).fullmatch(name))
    if not is_listed:
        return name[:100]
    # Keras looks this one up if the module lacks the other. One such as Custom>Layer cannot be in a module.
    registered = entry.get("registered_name")
    return None if registered in (None, kind, name) or ">" in str(registered) else str(registered)[:100]


def _is_in_the_config(vocabulary: Any) -> bool:
    """A string is taken for a path, and so is what Keras decodes to one."""
    if isinstance(vocabulary, dict) and vocabulary.get("class_name") in ("__numpy__", "__tensor__", "__tuple__"):
        content = vocabulary.get("config", vocabulary)
        return isinstance(content, dict) and isinstance(content.get("value", content.get("items")), list)
    return vocabulary is None or isinstance(vocabulary, list)
