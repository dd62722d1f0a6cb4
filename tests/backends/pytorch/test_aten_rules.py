"""Each group of ops is exported as it is and decomposed, converted, and held to eager PyTorch at two sizes."""

import numpy as np
import pytest
import torch
from oracle import Exported, run_onnx
from torch import nn
from torch.nn import functional as f
from torch_models import Program, saved

from inspector import Conversion

INDEX = torch.tensor([2, 0, -1])


def arithmetic(x):
    whole, mask = (x * 5).long(), x > 0.2
    return (
        *(torch.add(x, whole, alpha=2), 3 - x, whole / 3, whole // 3, whole % -3, torch.fmod(x, 0.7), x % 0.7, 2**x),
        *(torch.div(whole, 4, rounding_mode="trunc"), torch.div(x, 0.3, rounding_mode="floor"), x.square(), x.trunc()),
        *(whole > 0.5, whole != 1, mask & (x < 1) | ~mask, mask + mask, whole ^ 5, mask * x, torch.where(mask, x, 2)),
        *(x.abs().rsqrt(), x.abs().log2(), x.abs().log1p(), x.erfc(), x.clamp(max=0.3), x.clamp(x.flip(1), None)),
        *(torch.maximum(x, whole), x.masked_fill(mask, -2), x.log().nan_to_num(3), x.log().isfinite(), x.round()),
        *(torch.lerp(x, x.sin(), 0.3), torch.addcmul(x, x, x.cos(), value=2), x.to(torch.int32), whole.type_as(x)),
    )


def activations(x, prelu):
    plain = (f.relu6, f.selu, f.hardswish, f.hardsigmoid, f.mish, f.silu, f.gelu, f.logsigmoid, f.leaky_relu, prelu)
    return (
        *(each(x * 3) for each in plain),
        *(f.gelu(x, approximate="tanh"), f.elu(x, 0.5), f.celu(x, 2), f.softplus(x, 2, 1), f.hardtanh(x, -0.5, 2)),
        *(f.threshold(x, 0.1, 4), f.glu(x, 1), x.softmax(1), x.log_softmax(-1)),
    )


def layers(x, **given):
    return tuple(layer(x) for layer in given.values())


def pools(x):
    return (
        *(f.max_pool2d(x, (3, 2), 2, 1, ceil_mode=True), f.max_pool2d(x, 2, 1, dilation=2), f.avg_pool2d(x, 3, 2, 1)),
        *(
            f.avg_pool2d(x, 3, 2, 1, True, False),
            f.avg_pool2d(x, 3, 3, 1, True),
            f.avg_pool2d(x, 2, divisor_override=3),
        ),
        *(f.adaptive_avg_pool2d(x, 1), f.avg_pool1d(x[:, 0], 3), f.max_pool3d(x, 2)),
    )


def fixed_sizes(x):
    return (
        *(f.adaptive_avg_pool2d(x, (3, 4)), f.adaptive_max_pool2d(x, (2, 5)), f.adaptive_avg_pool2d(x, (7, 5))),
        x @ torch.eye(10),
        (x * 2).permute(0, 2, 3, 1).as_strided((3, 4), (10, 2)),
        *(x.diagonal(1, 2, 3), *x.tensor_split(3, 2), *x.unbind(1), f.pixel_unshuffle(x[:, :, 1:], 2)),
    )


def resizing(x):
    modes = [("nearest", None), ("nearest-exact", None), ("bilinear", False), ("bilinear", True), ("bicubic", False)]
    return (
        *(f.interpolate(x, scale_factor=(2, 1.6), mode=mode, align_corners=corners) for mode, corners in modes),
        *(f.interpolate(x, (11, 17), mode=mode, align_corners=corners) for mode, corners in modes[2:]),
        f.interpolate(x, (4, 3), mode="bilinear", antialias=True),
        f.grid_sample(x, x[:, :2].permute(0, 2, 3, 1).tanh(), align_corners=False),
    )


def reductions(x):
    return (
        *(
            x.sum(),
            x.mean((1, -1), True),
            x.amax(2),
            x.prod(1),
            x.logsumexp(3),
            (x > 1).any(1),
            (x > -2).all(),
            (x > 0).sum(2),
        ),
        *(
            x.argmax(),
            x.argmin(1, True),
            *x.max(2),
            x.min(),
            x.var(1),
            x.std((2, 3), correction=0),
            *torch.var_mean(x, 3),
        ),
        *(x.norm(dim=1), x.norm(3, 2), f.normalize(x), x.cumsum(2), *x.topk(2, 1, False), *x.sort(-1, descending=True)),
    )


def shapes(x):
    batch, _, height, width = x.shape
    return (
        *(
            x.view(batch, -1, height * width),
            x.flatten(1, 2),
            x.flatten(1),
            x.unflatten(1, (2, -1)),
            x[:, :1].squeeze((1, 2)),
        ),
        *(x.movedim(1, -1), x.mT, x[:, None].expand(-1, 2, -1, -1, -1), x.repeat(2, 1, 1, 2, 1), f.pixel_shuffle(x, 2)),
        *(
            torch.stack([x, -x], -1),
            torch.cat([x, x[:, :, :2].long()], 2),
            x.roll((1, -2), (2, 3)),
            x.roll(3),
            x.triu(1),
        ),
        *(f.pad(x, (1, 2, 0, 3), mode) for mode in ("reflect", "replicate", "circular")),
        *(
            f.pad(x, (1, -1, 0, 2), value=3),
            x[..., 1::2, -3:],
            x.narrow(2, -3, 3),
            x[:, -1],
            *x.split(3, 1),
            *x.chunk(3, 1),
        ),
        *(x.unfold(3, 3, 2), f.unfold(x, (2, 3), 2, 1, 2), *torch.meshgrid(x[0, 0, 0], x[0, 0, :, 0], indexing="xy")),
    )


def indexing(x):
    places, rows = x.argsort(1)[:, :2], INDEX[:, None]
    return (
        *(x[:, INDEX], x[:, INDEX, rows], x[:, INDEX, :, rows], x.index_select(2, INDEX.abs()), x.gather(1, places)),
        *(
            x.scatter(1, places, 2.0),
            x.scatter_add(1, places, x),
            x.repeat_interleave(3, 2),
            x.diff(dim=2),
            f.one_hot(places, 4),
        ),
        *(x.index_add(1, INDEX.abs(), x[:, :3], alpha=2), x.index_fill(3, INDEX.abs(), 7)),
    )


def generators(x):
    width = x.shape[3]
    made = (
        torch.arange(width),
        torch.arange(1, width + 1) * 0.5,
        torch.ones(width),
        torch.full((width,), 3),
        torch.linspace(0, 2, 4)[:, None, None],
    )
    return (
        *(x * each for each in made),
        x.new_zeros(2, width) + x[0, 0, :2],
        x + torch.ones_like(x),
    )


def products(x, dense):
    keys, rows = x.flip(1), x[0]
    return (
        *(x @ keys.mT, torch.einsum("bchw,bdhw->bcd", x, keys), dense(x.movedim(1, -1)), dense(x.mean((2, 3)))),
        *(
            torch.baddbmm(rows, rows @ rows.mT, rows, beta=0.5, alpha=2),
            torch.outer(rows[0, 0], rows[1, 1]),
            f.cosine_similarity(x, keys),
        ),
        *(
            f.scaled_dot_product_attention(x, keys, x, is_causal=True),
            f.scaled_dot_product_attention(rows, rows, rows, scale=0.2),
        ),
        f.scaled_dot_product_attention(
            x, keys[:, :2], x[:, :2], x[:, :1, :, :1] > x[:, :1, :, 1:2].mT, enable_gqa=True
        ),
    )


def recurrent(x, lstm, gru, rnn, cell):
    steps = x.flatten(2).mT[:, :5]
    (y, (hidden, memory)), first = lstm(steps), cell(steps[:, 0])
    return y, hidden, memory, *gru(steps), *rnn(steps), *cell(steps[:, 1], first)


def writes(x):
    y, z, w = x * 2, x + 1, x - 1
    early, flat, copied, same = y[:, 1:3], y.view(-1), y.transpose(2, 3).reshape(-1), y.contiguous()
    before = early.clone()
    y[:, 2] = x[:, 0].sin()
    y[..., ::2].mul_(3).add_(1)
    y.permute(0, 2, 3, 1)[:, 0].zero_()
    flat[:5] += 1
    copied.neg_()
    same.relu_()
    left, right = z.chunk(2, 1)
    right.sigmoid_()
    left[0] = 4
    w[w > 0] = 0.5
    w[:, INDEX.abs(), :, 1] = x[0, 0, :, 0]
    return y, early * 1, flat * 1, before, copied, z, left + right, w


def branches(x, dense):
    with torch.no_grad():
        y = dense(x.movedim(1, -1))
    return (
        torch.cond(
            y.shape[2] * x.new_ones(()) > 10,
            lambda y: dense(y[..., :1] * y[..., -1:].expand(-1, -1, -1, 4)).tanh(),
            lambda y: y.relu() + 1,
            (y,),
        ),
    )


LAYERS = {
    "grouped": lambda: nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2),
    "same": lambda: nn.Conv2d(4, 3, (4, 3), padding="same", bias=False),
    "reflected": lambda: nn.Conv2d(4, 3, 3, padding=1, padding_mode="reflect"),
    "transposed": lambda: nn.ConvTranspose2d(4, 6, (3, 2), 2, (1, 0), (1, 0), groups=2),
    "normed": lambda: nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 3, 2), dim=1),
    "batch": lambda: nn.BatchNorm2d(4, 1e-2),
    "of_the_batch": lambda: nn.BatchNorm2d(4, affine=False, track_running_stats=False),
    "instance": lambda: nn.InstanceNorm2d(4, affine=True),
    "group": lambda: nn.GroupNorm(2, 4),
    "sequence": lambda: nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 3, 3, 2)),
    "last": lambda: Program(
        lambda x, layer, rms: rms(layer(x.movedim(1, -1))), layer=nn.LayerNorm(4), rms=nn.RMSNorm(4)
    ),
}
RECURRENT = {
    "lstm": lambda: nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True),
    "gru": lambda: nn.GRU(4, 5, batch_first=True),
    "rnn": lambda: nn.RNN(4, 2, nonlinearity="relu", bias=False, batch_first=True),
    "cell": lambda: nn.LSTMCell(4, 3),
}
DENSE = {"dense": lambda: nn.Linear(4, 3)}
GROUPS = {
    each: {} for each in (arithmetic, pools, fixed_sizes, resizing, reductions, shapes, indexing, generators, writes)
}
GROUPS |= {
    activations: {"prelu": lambda: nn.PReLU(4)},
    layers: LAYERS,
    recurrent: RECURRENT,
    products: DENSE,
    branches: DENSE,
}


@pytest.mark.parametrize("decomposed", [False, True], ids=["default", "decomposed"])
@pytest.mark.parametrize("function", GROUPS, ids=lambda function: function.__name__)
def test_the_export_computes_what_pytorch_does(function, decomposed, tmp_path):
    torch.manual_seed(0)
    module = Program(function, **{name: make() for name, make in GROUPS[function].items()})
    sizes = [(2, 4, 7, 10)] if function is fixed_sizes else [(2, 4, 7, 10), (3, 4, 13, 16)]
    file = saved(module, torch.randn(sizes[0]), tmp_path / "m.pt2", (0, 2, 3) if sizes[1:] else (), decomposed)
    conversion = Conversion(file)
    conversion.run_all()
    exported = Exported.of(conversion, tmp_path / "m.onnx")
    for x in map(torch.randn, sizes):
        with torch.no_grad():
            expected = [each.numpy() for each in module(x.clone())]
        for (name, got), want in zip(run_onnx(exported.path, {"x": x.numpy()}).items(), expected, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), name
            np.testing.assert_allclose(got, want, rtol=2e-5, atol=2e-5, err_msg=name)
    report = conversion.compare()
    assert report.verdict == "match", ([(each.source, each.note) for each in report.faults], report.notes)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: f.adaptive_avg_pool2d(x, 3), "depend on a dynamic size"),
        (lambda x: f.max_pool2d(x, 2, return_indices=True), "output 1 has no counterpart"),
        (lambda x: x.view(torch.int32), "another type"),
        (lambda x: x.round(decimals=1), "decimals"),
        (lambda x: torch.fft.rfft(x).abs(), "no complex numbers"),
    ],
)
def test_what_onnx_would_compute_otherwise_is_refused(function, reason, tmp_path):
    conversion = Conversion(saved(Program(function), torch.randn(2, 4, 7, 10), tmp_path / "m.pt2", (2, 3)))
    conversion.run_all()
    assert reason in conversion.unsupported()[0].reason
