"""What a step of a model is, in whichever framework."""

import abc
import importlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.models import recipes
from benchmarks.models.recipes import DECODING, Array, Recipe, Run


class Trainer(abc.ABC):
    """A model with its optimizer, from the weights and on the batches that all frameworks get."""

    def __init__(self, run: Run, recipe: Recipe) -> None:
        self.run, self.recipe = run, recipe
        pairs = [(self.inputs(x), self.tensor(labels)) for x, labels in recipes.batches(run)]
        self.batches = itertools.cycle(pairs)

    @abc.abstractmethod
    def tensor(self, array: Array) -> Any: ...

    def inputs(self, array: Array) -> Any:
        return self.tensor(array)

    @abc.abstractmethod
    def differentiate(self, inputs: Any, labels: Any) -> Any:
        """The loss, after its backward pass."""

    @abc.abstractmethod
    def update(self) -> None:
        """Take the optimizer's step, and drop the gradients."""

    @abc.abstractmethod
    def weights(self) -> Sequence[tuple[Array, Array]]:
        """A copy of each matrix or filter bank, with its gradient."""

    @abc.abstractmethod
    def decode(self, prompt: Any) -> Any:
        """The logits of the last of `NEW_TOKENS` tokens, each the likeliest in its turn."""

    def step(self) -> Any:
        inputs, labels = next(self.batches)
        if self.run.model == DECODING:
            return self.decode(inputs)
        loss = self.differentiate(inputs, labels)
        self.update()
        return loss

    def evidence(self) -> list[Array]:
        """The losses of two steps, and the norms of the weights' first gradients and updates."""
        if self.run.model == DECODING:
            return [self.step().numpy()[0, :64]]
        first = self.differentiate(*next(self.batches)).item()
        before = self.weights()
        self.update()
        second = self.differentiate(*next(self.batches)).item()
        moves = [new - old for (old, _), (new, _) in zip(before, self.weights(), strict=True)]
        norms = [list(map(np.linalg.norm, each)) for each in ([g for _, g in before], moves)]
        return [np.array([first, second]), *map(np.array, norms)]


def trainer(framework: str, run: Run, dropout: bool = True) -> Trainer:
    side = "on_torch" if framework == "torch" else "on_paddle"
    recipe = run.recipe if dropout else run.recipe._replace(dropout=0.0)
    made: Trainer = importlib.import_module(f"benchmarks.models.{side}").Steps(run, recipe)
    return made


def timed(request: Sequence[Any]) -> Callable[[], Any]:
    """For a worker of `oarlock bench`, which names the framework and then the run."""
    return trainer(request[0], Run(*request[1:])).step


def checked(request: Sequence[Any]) -> Callable[[], Any]:
    """As `timed`, but with dropout off, and each call gives the next part of the evidence."""
    made = trainer(request[0], Run(*request[1:]), dropout=False)
    return itertools.cycle([made.tensor(part) for part in made.evidence()]).__next__
