"""Frameworks with Paddle's API, in eager mode."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .adapter import HELD_AS_FLOAT32, Adapter, Tensor, Unsupported, dtype_name
from .wire import Array, Message

_LEGACY_NAMES = {"float": "FP", "bfloat": "BF"}
_LOADED_LATE = ("oarlock.backends.cpu.backend", "numpy.random")


class PaddleAdapter(Adapter):
    def __init__(self, options: Message) -> None:
        super().__init__(options)
        self.module = importlib.import_module("paddle")
        # Paddle's own handler spends a long time on a stack trace before it dies.
        getattr(self.module, "disable_signal_handler", lambda: None)()
        if options["framework"] == "oarlock" and options["fork"]:
            # A first call takes half a second to import these, which forks can share.
            for name in _LOADED_LATE:
                importlib.import_module(name)

    @functools.cached_property
    def paddle(self) -> Any:
        """The framework on its device, which must not be opened before a fork."""
        try:
            if self.options["device"] != "default":
                self.module.set_device(self.options["device"])
        except Exception as error:
            raise Unsupported(f"no device {self.options['device']}: {error}") from error
        return self.module

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, self.paddle.Tensor)

    def tensor(self, array: Array, place: str | None = None) -> Tensor:
        where = {"place": self.special("place", place)} if place else {}
        tensor = self.paddle.to_tensor(self._unshared(array.values), **where)
        return tensor.astype(array.dtype) if array.dtype in HELD_AS_FLOAT32 else tensor

    def array(self, tensor: Tensor) -> Array:
        dtype = dtype_name(tensor)
        if getattr(tensor, "is_sparse", bool)():
            tensor = tensor.to_dense()
        if dtype in HELD_AS_FLOAT32:
            tensor = tensor.detach().astype("float32")
        return Array(self._unshared(tensor.numpy()), dtype)

    def _unshared(self, values: Any) -> Any:
        """Paddle may share memory with an array. Oarlock copies, and need not do so twice."""
        return np.array(values) if self.module.__name__ == "paddle" else np.asarray(values)

    def require_gradient(self, tensor: Tensor) -> None:
        tensor.stop_gradient = False

    def needs_gradient(self, tensor: Tensor) -> bool:
        return not tensor.stop_gradient

    def special(self, kind: str, content: Any) -> Any:
        if kind == "size":
            return self._find("paddle.Size")(content)
        if kind == "place":
            device, _, index = content.partition(":")
            if device == "cpu":
                return self.paddle.CPUPlace()
            if device == "gpu" and self.paddle.is_compiled_with_cuda():
                return self.paddle.CUDAPlace(int(index or 0))
            raise Unsupported(f"no device {content}")
        if kind == "legacy_dtype":
            # A framework without the old enum has nothing to take but the dtype itself.
            with contextlib.suppress(AttributeError, ImportError):
                return getattr(self.paddle.base.core.VarDesc.VarType, legacy_name(content))
        return self._find(f"paddle.{content}")

    def prepare(self, call: Message, tensors: Sequence[Tensor]) -> Callable[[], Any]:
        args, kwargs = self._arguments(call, tensors)
        return functools.partial(self._function(call["api"], args), *args, **kwargs)

    def forward(self, call: Message, tensors: Sequence[Tensor]) -> list[Any]:
        with self._autocast():
            return self.flatten(self.invoke(call, tensors))

    def invoke(self, call: Message, tensors: Sequence[Tensor]) -> Any:
        """The call's result, or the argument that it writes."""
        if (at := call["written"]) is None:
            return self.prepare(call, tensors)()
        tensors = list(tensors)
        if self.needs_gradient(tensors[at]):
            tensors[at] = tensors[at].clone()  # such a leaf may not be written
        return self.written(call, tensors)

    def written(self, call: Message, tensors: Sequence[Tensor]) -> Tensor:
        self.prepare(call, tensors)()
        return tensors[call["written"]]

    def gradients(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> Sequence[Tensor | None]:
        # `paddle.grad` refuses a tensor that is named twice, or is both output and input.
        self.paddle.autograd.backward(*merged(outputs, cotangents))
        return [dense_gradient(self.paddle, tensor) for tensor in inputs]

    @contextlib.contextmanager
    def conditions(self, call: Message) -> Iterator[None]:
        self.paddle.seed(call["seed"])
        self.paddle.set_default_dtype("float64" if call["wide"] else "float32")
        np.random.seed(call["seed"])
        yield

    def autocasts(self) -> bool:
        if not self.options["amp"]:
            return False
        ones = self.paddle.ones([1, 1], "float32")
        with self._autocast():
            return dtype_name(self.paddle.matmul(ones, ones)) != "float32"

    def soil(self, sizes: Sequence[int], fill: int) -> None:
        if self.options["framework"] == "oarlock" or self.options["device"] != "cpu":
            # A tensor may share NumPy's memory, but a clone comes from the framework's cache.
            blocks = [self.tensor(Array(np.full(size, fill, np.uint8), "uint8")) for size in sizes]
            _ = [block.clone() for block in blocks * 2]

    def _autocast(self) -> contextlib.AbstractContextManager[Any]:
        if not self.options["amp"]:
            return contextlib.nullcontext()
        auto_cast: Callable[..., contextlib.AbstractContextManager[Any]] = self._find(
            "paddle.amp.auto_cast"
        )
        return auto_cast(dtype=self.options["amp"])

    def _arguments(self, call: Message, tensors: Sequence[Tensor]) -> tuple[list[Any], Message]:
        args = self.decode(call["args"], tensors)
        kwargs = {name: self.decode(value, tensors) for name, value in call["kwargs"].items()}
        if call["api"].startswith("paddle.Tensor.") and not args and kwargs:
            args = [kwargs.pop(next(iter(kwargs)))]
        return args, kwargs

    def _function(self, api: str, args: Sequence[Any]) -> Any:
        owner, _, name = api.rpartition(".")
        if owner != "paddle.Tensor":
            found = self._find(api)
            if str(getattr(found, "__module__", "")).partition(".")[0] in sys.stdlib_module_names:
                raise Unsupported(f"{api} is not part of Paddle")
            return found
        receiver = type(args[0]) if args and self.is_tensor(args[0]) else self.paddle.Tensor
        if not hasattr(receiver, name):
            raise Unsupported(f"no {api}")
        member = getattr(receiver, name)
        return member if callable(member) else lambda tensor: getattr(tensor, name)

    def _find(self, path: str) -> Any:
        """An attribute of Paddle's modules, and never of a module that they import."""
        found, names = self.paddle, path.split(".")
        for depth, name in enumerate(names[1:], 2):
            if not isinstance(found, ModuleType) or "paddle" not in found.__name__.split("."):
                raise Unsupported(f"{path} is not part of Paddle")
            try:
                known = hasattr(found, name)
                here = ".".join(names[:depth])
                found = getattr(found, name) if known else importlib.import_module(here)
            except ImportError:
                raise Unsupported(f"no {path}") from None
        return found


def dense_gradient(framework: Any, tensor: Tensor) -> Tensor | None:
    """A gradient in full, where a sparse embedding gives only the rows that it used."""
    gradient = tensor.grad
    if gradient is None or not getattr(gradient, "is_selected_rows", bool)():
        return gradient
    rows = np.array(gradient.numpy())
    full = np.zeros(tensor.shape, rows.dtype)
    np.add.at(full, gradient.rows(), rows)
    return framework.to_tensor(full)


def legacy_name(dtype: str) -> str:
    """The member of the old `VarType` enum that stands for a dtype."""
    family = dtype.rstrip("0123456789")
    return _LEGACY_NAMES.get(family, family.upper()) + dtype[len(family) :]


def merged(outputs: Sequence[Tensor], cotangents: Sequence[Tensor]) -> tuple[Any, Any]:
    """Each distinct output, and the sum of its cotangents."""
    totals: dict[int, Tensor] = {}
    for output, cotangent in zip(outputs, cotangents, strict=True):
        totals[id(output)] = totals[id(output)] + cotangent if id(output) in totals else cotangent
    return list({id(output): output for output in outputs}.values()), list(totals.values())
