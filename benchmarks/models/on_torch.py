"""The steps in torch's API, computing what `on_paddle` computes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.models import recipes
from benchmarks.models.recipes import DECODING, LAYERS, Array, Recipe, Run
from benchmarks.models.steps import Trainer
from benchmarks.models.torch_networks import network

_OPTIMIZERS = {
    "Momentum": partial(torch.optim.SGD, momentum=0.9),
    "Adam": torch.optim.Adam,
    "AdamW": torch.optim.AdamW,
}


class Steps(Trainer):
    def __init__(self, run: Run, recipe: Recipe) -> None:
        super().__init__(run, recipe)
        self.model = model = network(run.model, recipe)
        _start_like_paddle(model)
        if run.channels_last:
            model.to(memory_format=torch.channels_last)
        self.parameters = list(model.parameters())
        if run.model == DECODING:
            following = model.eval().following
            self.following = torch.compile(following, dynamic=True) if run.compiled else following
            return
        self.model = torch.compile(model) if run.compiled else model
        self.optimizer = _OPTIMIZERS[recipe.optimizer](
            self.parameters, recipes.LEARNING_RATE, fused=True
        )

    def tensor(self, array: Array) -> Any:
        return torch.tensor(array)

    def inputs(self, array: Array) -> Any:
        x = self.tensor(array)
        return x.to(memory_format=torch.channels_last) if self.run.channels_last else x

    def differentiate(self, inputs: Any, labels: Any) -> Any:
        loss = F.cross_entropy(self.model(inputs), labels)
        loss.backward()
        return loss

    def update(self) -> None:
        if self.recipe.clips:
            nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def weights(self) -> Sequence[tuple[Array, Array]]:
        matrices = [each for each in self.parameters if each.ndim > 1]
        return [(each.detach().numpy().copy(), each.grad.numpy().copy()) for each in matrices]

    @torch.inference_mode()
    def decode(self, prompt: Any) -> Any:
        length = prompt.shape[1]
        logits, pasts = self.model.following(prompt, torch.arange(length), [None] * LAYERS)
        for position in range(length, length + recipes.NEW_TOKENS - 1):
            tokens = logits.argmax(-1, keepdim=True)
            logits, pasts = self.following(tokens, torch.arange(position, position + 1), pasts)
        return logits


@torch.no_grad()
def _start_like_paddle(model: nn.Module) -> None:
    """Paddle keeps linear weights transposed."""
    position = 0
    for layer in model.modules():
        for name, parameter in layer.named_parameters(recurse=False):
            if "bias" in name:
                parameter.zero_()
            elif parameter.ndim > 1:
                weight = parameter.T if isinstance(layer, nn.Linear) else parameter
                weight.copy_(torch.from_numpy(recipes.initial_weight(position, (*weight.shape,))))
                position += 1
