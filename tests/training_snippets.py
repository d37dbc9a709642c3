"""What snippets about layers and optimizers can call, on whichever `paddle` they run."""

import numpy as np


def _draw(paddle, random, like, low=-1):
    return paddle.to_tensor(random.uniform(low, 1, tuple(like.shape))).astype(like.dtype)


class Training:
    def __init__(self, paddle):
        self._paddle = paddle

    def names(self):
        paddle = self._paddle
        own = {name: getattr(self, name) for name in ("fresh", "fixed", "tried", "net", "trained")}
        return own | {"nn": paddle.nn, "opt": paddle.optimizer, "io": paddle.io}

    def fresh(self, build):
        """What `build()` gives while the counters of names start from 0."""
        with self._paddle.utils.unique_name.guard():
            return build()

    def fixed(self, layer):
        """`layer`, with the same weights on every framework."""
        random = np.random.default_rng(1)
        for name, parameter in layer.named_parameters():
            low = 0.5 if name.endswith("_variance") else -1
            parameter.set_value(_draw(self._paddle, random, parameter, low))
        return layer

    def tried(self, layer, *inputs, **keywords):
        """One call of a layer with fixed weights: its results, gradients, state and repr."""
        results = self.fixed(layer)(*inputs, **keywords)
        first = results[0] if isinstance(results, tuple | list) else results
        if not first.stop_gradient:
            first.backward(_draw(self._paddle, np.random.default_rng(2), first), retain_graph=True)
        gradients = {name: each.grad for name, each in layer.named_parameters()}
        state = list(layer.state_dict().items())
        return results, _detached(gradients), state, repr(layer)

    def net(self, dtype="float32", **options):
        """Two fixed linear layers. The options are the first one's."""
        nn = self._paddle.nn
        model = self.fresh(lambda: nn.Sequential(nn.Linear(3, 4, **options), nn.Linear(4, 2)))
        return self.fixed(model).to(dtype=dtype)

    def trained(self, model, optimizer, steps=3):
        """The states of a `net` and of its optimizer after some steps."""
        inputs = self._paddle.to_tensor(np.linspace(-2, 2, 15).reshape(5, 3))

        def train():
            for _ in range(steps):
                model(inputs.astype(model[0].weight.dtype)).square().mean().backward()
                optimizer.step()
                optimizer.clear_grad()

        self.fresh(train)
        return model.state_dict(), _detached(optimizer.state_dict())


def _detached(tensors):
    return {k: each.detach() if hasattr(each, "detach") else each for k, each in tensors.items()}
