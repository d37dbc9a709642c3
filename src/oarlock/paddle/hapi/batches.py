"""The part of `Model` that handles one batch, and its files."""

import contextlib
import inspect
import os
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from oarlock import ops
from oarlock.core import placement
from oarlock.core.errors import blame
from oarlock.core.placement import current_device
from oarlock.core.tensor import Array, Tensor
from oarlock.paddle._beside import device_among
from oarlock.paddle._execution import building, dynamically
from oarlock.paddle.amp import GradScaler, auto_cast, decorate
from oarlock.paddle.autograd.modes import no_grad
from oarlock.paddle.distributed import collective
from oarlock.paddle.distributed.parallel import DataParallel
from oarlock.paddle.framework import checks, saving
from oarlock.paddle.metric import Metric
from oarlock.paddle.nn.layer.layers import Layer
from oarlock.paddle.tensor.conversion import to_tensor

if TYPE_CHECKING:
    from oarlock.paddle.hapi.programs import Programs

_CUSTOM_LISTS = ("custom_white_list", "custom_black_list")
_SCALER_SETTINGS = tuple(inspect.signature(GradScaler).parameters)[1:]
_ENDINGS = (".pdparams", ".pdopt", ".pdmodel")


def listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _tensors(values: Any, network: Layer) -> list[Tensor]:
    """A batch goes to the network's device."""
    device = (placement.uses_devices and device_among(network.parameters())) or current_device()
    return [
        ops.transfer(each, device) if isinstance(each, Tensor) else to_tensor(each, place=device)
        for each in listed(values)
    ]


def _arrays(tensors: Any) -> list[Array]:
    return [each.numpy() if isinstance(each, Tensor) else each for each in listed(tensors)]


def _loaded(path: str) -> Any:
    with dynamically():
        return saving.load(path)


class Batches:
    """A network with its optimizer, loss and metrics."""

    def __init__(self, network: Layer, inputs: Any = None, labels: Any = None) -> None:
        if not isinstance(network, Layer):
            raise TypeError(blame(f"`network` must be a Layer, but got {type(network).__name__}"))
        self.network, self.mode, self.stop_training = network, "train", False
        self._inputs, self._labels = (
            list(each.values()) if isinstance(each, dict) else listed(each)
            for each in (inputs, labels)
        )
        self._programs: Programs | None = None
        self._seen: list[Any] = []  # the types of the first batch's inputs
        self._replica: Layer | None = None
        if building() is not None and collective.get_world_size() > 1:
            raise checks.unsupported("static mode on several ranks")
        if building() is not None:
            from oarlock.paddle.hapi import programs

            self._programs = programs.Programs(self._step, self._inputs, self._labels)
        self.prepare()

    def prepare(
        self,
        optimizer: Any = None,
        loss: Callable[..., Any] | None = None,
        metrics: Metric | list[Metric] | None = None,
        amp_configs: str | Mapping[str, Any] | None = None,
    ) -> None:
        """Set what training and evaluation use. `loss` takes the outputs and then the labels.

        `amp_configs` is a level of `auto_cast`, or a dict of "level", custom lists and
        arguments of `GradScaler`.
        """
        if loss is not None and not callable(loss):
            raise TypeError(blame(f"`loss` must be a layer or a function, but got {loss!r}"))
        if not all(isinstance(each, Metric) for each in listed(metrics)):
            raise AssertionError(blame(f"`metrics` must be Metrics, but got {metrics!r}"))
        given = amp_configs or "O0"
        settings = {"level": given} if isinstance(given, str) else dict(given)
        level = checks.one_of(settings.pop("level", "O1"), "level", ["O0", "O1", "O2"])
        self._casting: dict[str, Any] = {name: settings.pop(name, None) for name in _CUSTOM_LISTS}
        for name in settings:
            checks.one_of(name, "amp_configs", ["level", *_CUSTOM_LISTS, *_SCALER_SETTINGS])
        if self._programs is not None:
            if level != "O0":
                raise checks.unsupported("`amp_configs` in static mode")
            self._programs.restart()
        self._optimizer, self._loss, self._metrics = optimizer, loss, listed(metrics)
        self._level, self._scaler = level, GradScaler(level != "O0", **settings)
        if level == "O2":
            decorate(self.network, optimizer, level)

    def parameters(self, *args: Any, **kwargs: Any) -> Any:
        """The network's parameters."""
        return self.network.parameters(*args, **kwargs)

    def _join_ranks(self) -> None:
        """Before the first work of several ranks, give all the weights of rank 0."""
        if self._replica is None and collective.get_world_size() > 1:
            collective.join()
            is_wrapped = isinstance(self.network, DataParallel)
            self._replica = self.network if is_wrapped else DataParallel(self.network)

    def _forward(self, mode: str, inputs: list[Tensor]) -> list[Any]:
        self.network.train() if mode == "train" else self.network.eval()
        # At "O2" the weights themselves are narrow, so evaluation has to cast too.
        casts = self._level == "O2" or (self._level == "O1" and mode == "train")
        with auto_cast(**self._casting, level=self._level) if casts else contextlib.nullcontext():
            outputs = listed((self.network if self._replica is None else self._replica)(*inputs))
        return [
            ops.cast(each, each.spec.dtype.widened) if casts and isinstance(each, Tensor) else each
            for each in outputs
        ]

    def _step(self, mode: str, inputs: list[Tensor], labels: list[Tensor]) -> list[list[Any]]:
        """The outputs for "test". Otherwise the losses, and then what each metric computes."""
        given = [*self._forward(mode, inputs), *labels]
        if mode == "test":
            return [given]
        losses = [] if self._loss is None else listed(self._loss(*given))
        if mode == "train":
            total = sum(losses[1:], losses[0])
            if self._programs is None:
                self._scaler.scale(total).backward()
            else:
                self._optimizer.minimize(total)
        return [losses, *[listed(each.compute(*given)) for each in self._metrics]]

    def _run(self, mode: str, inputs: Any, labels: Any = None) -> list[list[Array]]:
        self.mode = mode
        if self._programs is not None:
            return self._programs.run(mode, listed(inputs), listed(labels))
        given = _tensors(inputs, self.network)
        self._seen = self._seen or [x.spec for x in given if isinstance(x, Tensor)]
        with contextlib.nullcontext() if mode == "train" else no_grad():
            return [*map(_arrays, self._step(mode, given, _tensors(labels, self.network)))]

    def _results(self, losses: list[Array], *computed: list[Array]) -> Any:
        pairs = zip(self._metrics, computed, strict=True)
        measures = [metric.update(*arrays) for metric, arrays in pairs]
        return (losses, measures) if losses and measures else losses or measures

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Learn from one batch, or without `update` only add to the gradients.

        It gives the list of losses, and with metrics the pair of that and the batch's metrics.
        """
        if self._optimizer is None or self._loss is None:
            raise AssertionError(blame("training needs an optimizer and a loss; call `prepare`"))
        if self._programs is not None and not update:
            raise AssertionError(blame("in static mode, every batch must update the network"))
        self._join_ranks()
        results = self._run("train", inputs, labels)
        if update and self._programs is None:
            self._update()
        return self._results(*results)

    def _update(self) -> None:
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self.network.clear_gradients()

    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """The losses and metrics of one batch, as `train_batch` gives them."""
        return self._results(*self._run("eval", inputs, labels))

    def predict_batch(self, inputs: Any) -> list[Array]:
        """The network's outputs for one batch."""
        return self._run("test", inputs)[0]

    def save(self, path: str | os.PathLike[str], training: bool = True) -> None:
        """Write `path` plus .pdparams, and where there is such state .pdopt and .pdscaler.

        Without `training`, write the network for inference instead, as `jit.save` does. Of
        several ranks, only the first writes.
        """
        if not os.path.basename(path):
            raise ValueError(blame(f"`path` must end in a name for the files, but got {path!r}"))
        if collective.get_rank() != 0:
            return None
        if not training:
            return self._export(os.fspath(path))
        saving.save(self.network.state_dict(), f"{os.fspath(path)}.pdparams")
        for ending, part in {"pdopt": self._optimizer, "pdscaler": self._scaler}.items():
            if part is not None and (state := part.state_dict()):
                saving.save(state, f"{os.fspath(path)}.{ending}")
        return None

    def _export(self, prefix: str) -> None:
        from oarlock.paddle import jit, static

        if self._programs is not None:
            self._programs.export(prefix)
            return
        declared = self._inputs or [static.InputSpec(x.shape, x.dtype) for x in self._seen]
        if not declared:
            raise RuntimeError(blame("saving for inference needs `inputs`, or a batch to have run"))
        if not self._inputs:
            warnings.warn(
                blame(f"without `inputs`, the shapes are those of a batch: {declared}"),
                stacklevel=3,
            )
        jit.save(self.network, prefix, declared)

    def load(
        self,
        path: str | os.PathLike[str],
        skip_mismatch: bool = False,
        reset_optimizer: bool = False,
    ) -> None:
        """Read what `save` wrote. Skipping a parameter that does not fit resets the optimizer."""
        stem, ending = os.path.splitext(path)
        stem = stem if ending in _ENDINGS else os.fspath(path)
        if not os.path.isfile(f"{stem}.pdparams"):
            raise AssertionError(
                blame(f"`path` must name a checkpoint, but {stem}.pdparams is not")
            )
        saved, matches = _loaded(f"{stem}.pdparams"), []
        for key, tensor in self.network.state_dict(use_hook=False).items():
            if key in saved and saved[key].shape == tensor.shape:
                matches.append((tensor, saved[key]))
                continue
            got = f"shape {list(saved[key].shape)}" if key in saved else "no entry"
            problem = blame(f"`{key}` needs shape {list(tensor.shape)}, but got {got}")
            if not skip_mismatch:
                raise ValueError(problem)
            warnings.warn(f"{problem}, so it is skipped", stacklevel=2)
            reset_optimizer = True
        with no_grad():
            for tensor, values in matches:
                ops.write(tensor, values) if self._programs is None else tensor.set_value(values)
        if self._optimizer and not reset_optimizer and os.path.isfile(f"{stem}.pdopt"):
            state = _loaded(f"{stem}.pdopt")
            if self._programs is None:
                self._optimizer.set_state_dict(state)
            else:
                self._programs.resume(self._optimizer, state)
        if os.path.isfile(f"{stem}.pdscaler"):
            self._scaler.load_state_dict(_loaded(f"{stem}.pdscaler"))
