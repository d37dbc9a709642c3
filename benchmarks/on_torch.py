"""What `on_paddle` computes, in torch's API."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F

from benchmarks import graphs
from benchmarks.models.recipes import Run
from benchmarks.models.steps import trainer

_CHAINS = {
    "RMSNorm": lambda x, gain: x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * gain,
    "SwiGLU": lambda gate, x: F.silu(gate) * x,
    "scaled masked softmax": lambda x, mask: F.softmax(x * 0.125 + mask, -1),
}


def eager_chain(name: str) -> "partial[torch.Tensor]":
    return partial(_CHAINS[name], *map(torch.tensor, graphs.operands(name)))


def chain(name: str) -> Callable[[], torch.Tensor]:
    eager = eager_chain(name)
    compiled = partial(torch.compile(eager.func), *eager.args)
    return graphs.fastest(lambda: eager, lambda: compiled)


def compiled_step(name: str) -> Callable[[], torch.Tensor]:
    return graphs.fastest(
        lambda: trainer("torch", Run(name)).step, lambda: trainer("torch", Run(name, True)).step
    )
