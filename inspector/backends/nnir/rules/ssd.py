"""The SSD ops, which are Caffe's with fewer settings and faults of their own."""

import numpy as np
import onnx_ir as ir

from inspector.backends.caffe.rules.detections import Detector, detect
from inspector.backends.caffe.rules.prior_boxes import Priors, prior_table
from inspector.backends.nnir.format import as_generated
from inspector.backends.nnir.rules.dialect import declared, image, printed, rule, setting
from inspector.backends.nnir.rules.suppression import suppress_as_pixels
from inspector.errors import Refused
from inspector.lowering.context import Lowering

_CODINGS = {1: "CORNER", 2: "CENTER_SIZE"}
_NEVER_NEGATIVE = ("keep_top_k", "background_label_id", "confidence_threshold", "nms_threshold")
_ADAPTS_ABOVE = 0.5


@rule("prior_box", "a constant", (2,))
def prior_box(b: Lowering) -> ir.Value:
    ratios, variances = (list(map(as_generated, setting(b, name))) for name in ("aspect_ratio", "variance"))
    if len(ratios) > 2 or len(variances) != 4:
        raise Refused("it takes one or two aspect ratios, and four variances")
    if setting(b, "clip"):
        raise Refused("with clip, MIVisionX's kernel clamps bytes and not the corners")
    priors = Priors(
        cells=np.array(image(b)[:1:-1]),
        image=np.array(image(b, 1)[:1:-1]),
        step=None,
        offset=printed(b, "prior_offset"),
        smallest=[printed(b, "min_size")],
        largest=[printed(b, "max_size")] if printed(b, "max_size") > 0 else [],
        ratios=ratios,
        flip=bool(setting(b, "flip")),
        clip=False,
        variances=variances,
    )
    return b.weight(prior_table(priors)[..., None], f"{b.source.name}/priors")


@rule("detection_output", "box decoding, TopK and a Loop that suppresses as MIVisionX does", (3,))
def detection_output(b: Lowering) -> ir.Value:
    if setting(b, "code_type") not in _CODINGS or declared(b) != [1, 1, 1, 7]:
        raise Refused("it needs a code_type of 1 or 2, and an output declared as 1,1,1,7")
    if negative := [name for name in _NEVER_NEGATIVE if setting(b, name) < 0]:
        raise Refused(f"MIVisionX rejects a negative {negative[0]}")
    overlap, eta = printed(b, "nms_threshold"), printed(b, "eta")
    detector = Detector(
        classes=setting(b, "num_classes"),
        background=setting(b, "background_label_id"),
        shares_location=bool(setting(b, "share_location")),
        coding=_CODINGS[setting(b, "code_type")],
        is_variance_encoded=bool(setting(b, "variance_encoded_in_target")),
        least_score=printed(b, "confidence_threshold"),
        overlap=overlap,
        eta=eta if 0 < eta < 1 and overlap > _ADAPTS_ABOVE else 1.0,
        per_class=setting(b, "top_k"),
        per_image=setting(b, "keep_top_k"),
    )
    return detect(b, detector, suppress_as_pixels)
