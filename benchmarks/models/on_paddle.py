"""The steps in Paddle's API, which both Paddle and Oarlock run."""

from collections.abc import Sequence
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle.static import InputSpec

from benchmarks.models import recipes
from benchmarks.models.paddle_networks import network
from benchmarks.models.recipes import DECODING, HEADS, LAYERS, WIDTH, Array, Recipe, Run
from benchmarks.models.steps import Trainer


class Steps(Trainer):
    """Only the model is compiled. The loss and the optimizer run eagerly, as in most scripts."""

    def __init__(self, run: Run, recipe: Recipe) -> None:
        super().__init__(run, recipe)
        self.model = model = network(run.model, recipe)
        self.matrices = [each for each in model.parameters() if each.ndim > 1]
        for position, weight in enumerate(self.matrices):
            weight.set_value(recipes.initial_weight(position, tuple(weight.shape)))
        for name, parameter in model.named_parameters():
            if "bias" in name:
                parameter.set_value(paddle.zeros_like(parameter))
        if run.model == DECODING:
            self._prepare_decoding()
            return
        if run.compiled:
            self.model = paddle.jit.to_static(model, full_graph=True, backend=None)
        self.optimizer = getattr(paddle.optimizer, recipe.optimizer)(
            recipes.LEARNING_RATE,
            parameters=model.parameters(),
            grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0) if recipe.clips else None,
            **({} if recipe.optimizer == "AdamW" else {"use_multi_tensor": True}),
        )

    def tensor(self, array: Array) -> Any:
        return paddle.to_tensor(array)

    def differentiate(self, inputs: Any, labels: Any) -> Any:
        loss = F.cross_entropy(self.model(inputs), labels)
        loss.backward()
        return loss

    def update(self) -> None:
        self.optimizer.step()
        self.optimizer.clear_grad(set_to_zero=False)  # frees them, as torch does by default

    def weights(self) -> Sequence[tuple[Array, Array]]:
        return [(each.numpy().copy(), each.grad.numpy().copy()) for each in self.matrices]

    def _prepare_decoding(self) -> None:
        self.model.eval()
        self.following = self.model.following
        if self.run.compiled:
            batch = self.recipe.shape[0] * self.run.batches
            past = InputSpec([batch, None, HEADS, WIDTH // HEADS])
            specs = [InputSpec([batch, 1], "int64"), InputSpec([1], "int64"), [[past] * 2] * LAYERS]
            self.following = paddle.jit.to_static(self.following, specs, full_graph=True)

    @paddle.no_grad()
    def decode(self, prompt: Any) -> Any:
        length = prompt.shape[1]
        logits, pasts = self.model.following(prompt, paddle.arange(length), [None] * LAYERS)
        for position in range(length, length + recipes.NEW_TOKENS - 1):
            tokens = logits.argmax(-1, keepdim=True)
            logits, pasts = self.following(tokens, paddle.arange(position, position + 1), pasts)
        return logits
