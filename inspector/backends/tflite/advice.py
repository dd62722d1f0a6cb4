"""We write no .tflite, so by the id of a cause, this is what to change in the source or in the converter."""

_SAME_MODEL = "Convert it again from this source: the file was made from other weights or settings"
_CALIBRATE = "Give the converter a representative_dataset with inputs like these, preprocessed in the same way"

ADVICE = {
    "": "Convert it again from this source, and if the fault stays, write this layer with other ops",
    "activation": "Check that the model which was converted has this activation",
    "epsilon": "Set that epsilon on the layer before converting, since the converter folds it into the weights",
    "gelu-approximation": "Set the layer's approximate argument as the source has it",
    "kernel-flipped": _SAME_MODEL,
    "kernel-transposed": _SAME_MODEL,
    "padding": "TFLite has only SAME and VALID, so put the source's padding in a layer of its own",
    "range-clipped": _CALIBRATE,
    "range-coarse": "Give values of unlike size their own outputs, calibrate without outliers, or use 16 bits",
    "resize-mode": "Resize with the source's half_pixel_centers and align_corners",
    "baked-shape": "Leave that size as None in the input signature",
    "output-missing": "Return it from the function or the signature that is converted",
}
