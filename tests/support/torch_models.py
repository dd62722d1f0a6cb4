"""Exported programs, made by PyTorch itself."""

import warnings

import torch
from torch import nn


class Program(nn.Module):
    """A function of the input `x`, and of layers that are given as keywords."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleDict(layers)
        for name, tensor in self.state_dict().items():
            if tensor.is_floating_point():
                tensor.copy_(torch.rand_like(tensor) + 0.5 if "var" in name else torch.randn_like(tensor) * 0.4)
        self.eval()

    def forward(self, x):
        return self.function(x, **self.layers)


def saved(module, example, path, dynamic=(), decomposed=False):
    sizes = [dict.fromkeys(dynamic, torch.export.Dim.AUTO)] if dynamic else None
    with warnings.catch_warnings(action="ignore"):
        program = torch.export.export(module, (example.clone(),), dynamic_shapes=sizes)
        torch.export.save(program.run_decompositions() if decomposed else program, path)
    return path


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width)

    def forward(self, x):
        y = self.norm(self.conv(x))
        y += x
        return torch.relu_(y)


def small_net(path, is_training=False):
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv2d(3, 4, 3, 2), Block(4), nn.Dropout(0.3), Block(4), nn.Flatten(), nn.Linear(48, 5))
    module = Program(lambda x, net: net(x), net=layers).train(is_training)
    return saved(module, torch.randn(2, 3, 7, 9), path)
