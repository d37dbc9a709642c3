"""`Layer`, the base of every model."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, Self

from oarlock import ops
from oarlock.autograd.leaves import clear_grad
from oarlock.backends.registry import GPU
from oarlock.core.dtype import DType, bfloat16, float16, float32, float64
from oarlock.core.errors import blame, register_api
from oarlock.core.mode import mode, using
from oarlock.core.placement import on_device
from oarlock.core.tensor import Tensor, set_needs_grad
from oarlock.paddle import _args as args
from oarlock.paddle._public import public
from oarlock.paddle.device.places import XPU, device_named, one_of_kind
from oarlock.paddle.framework import names
from oarlock.paddle.framework.initializers import Initializer
from oarlock.paddle.framework.parameter import AttrLike, new_parameter
from oarlock.paddle.nn.layer.hooks import Hooked
from oarlock.paddle.nn.layer.state import Stateful
from oarlock.paddle.nn.layer.tree import Tree
from oarlock.paddle.tensor.constructors import create_tensor
from oarlock.paddle.tensor.dtypes import dtype_or_default, get_default_dtype

__all__ = ["Layer", "Module"]

_WORD_START = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")
_Classes = type | Sequence[type] | None


@public("paddle.nn")
class Layer(Stateful, Hooked):
    """A computation with parameters, buffers and sublayers.

    Assigning a Parameter or a Layer to an attribute registers it. Any other tensor becomes a
    buffer that `state_dict` leaves out.
    """

    def __init__(self, name_scope: str | None = None, dtype: args.DTypeLike = "float32") -> None:
        super().__init__()
        self.training = True
        self._full_name = names.generate(
            name_scope or _WORD_START.sub("_", type(self).__name__).lower()
        )
        self._dtype = dtype

    def full_name(self) -> str:
        """The name that starts those of its parameters, such as `linear_0`."""
        return self._full_name

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: AttrLike = None,
        dtype: args.DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: Any = None,
    ) -> Any:
        """A parameter named after this layer, or None if `attr` is False. Assign it to keep it."""
        attr = None if isinstance(attr, str) and not attr else attr
        chosen = dtype_or_default(dtype)
        with on_device(device_named(device, "device")):
            return new_parameter(self._full_name, shape, chosen, attr, is_bias, default_initializer)

    def create_tensor(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: args.DTypeLike | None = None,
    ) -> Tensor:
        """An empty tensor named after this layer, for `paddle.assign` to fill."""
        prefix = f"{self._full_name}."
        full_name = prefix + name if name else names.generate(f"{prefix}_generated_var")
        return create_tensor(dtype or float32, full_name, bool(persistable))

    create_variable = create_tensor

    @property
    def _helper(self) -> Any:
        """The part of Paddle's private helper that the layers of its libraries call."""
        return SimpleNamespace(get_default_dtype=get_default_dtype)

    @property
    def _modules(self) -> Any:
        return self._sub_layers

    @_modules.setter
    def _modules(self, layers: Any) -> None:
        self._sub_layers = layers

    def backward(self, *inputs: Any) -> Any:
        """Gradients follow from `forward`, so this only raises."""
        raise ValueError(blame("a layer has no `backward`; call that of a tensor"))

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and in every sublayer."""
        if not isinstance(mode, bool):
            raise ValueError(blame(f"`mode` must be a bool, but got {mode!r}"))
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Clear `training` here and in every sublayer."""
        return Layer.train(self, False)  # a subclass's `train` often takes no argument

    def apply(self, fn: Callable[["Layer"], object]) -> Self:
        """Call `fn` on every sublayer, children first, and lastly on this layer."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Make the gradients of trainable parameters zeros, or without `set_to_zero` None."""
        for parameter in self.parameters():
            if parameter.trainable:
                clear_grad(parameter, set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Make all gradients None, or without `set_to_none` zeros."""
        for parameter in self.parameters():
            clear_grad(parameter, not set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaw or freeze every parameter."""
        for parameter in self.parameters():
            set_needs_grad(parameter, bool(requires_grad))
        return self

    def to(
        self,
        device: Any = None,
        dtype: args.DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Move and convert all parameters, their gradients and all buffers in place.

        `blocking` and `non_blocking` are hints that change nothing.
        """
        if device is not None:
            _move_layers(self.modules(), device_named(device, "device"))
        if dtype is not None:
            convert_layers(self.modules(), args.dtype(dtype))
        return self

    def cpu(self) -> Self:
        """Move the layer to the CPU."""
        return self.to("cpu")

    def cuda(self, device: Any = None) -> Self:
        """Move the layer to a GPU, given by its number or its place."""
        return self.to(one_of_kind(GPU, device, "device"))

    def xpu(self, device: Any = None) -> Self:
        """Move the layer to an XPU, given by its number or its place."""
        return self.to(one_of_kind(XPU, device, "device"))

    def astype(self, dtype: args.DTypeLike | None = None) -> Self:
        """Convert the floating parameters and buffers."""
        convert_layers(self.modules(), _dtype_named(dtype), only_floats=True)
        return self

    def type(self, dst_type: args.DTypeLike) -> Self:
        """`to` this dtype."""
        return self.to(dtype=_dtype_named(dst_type))

    def double(self) -> Self:
        """`to` float64."""
        return self.to(dtype=float64)

    def half(self) -> Self:
        """`to` float16."""
        return self.to(dtype=float16)

    def float(self, excluded_layers: _Classes = None) -> Self:
        """Convert only floats to float32, and none in layers of the excluded classes."""
        return self._with_floats(float32, excluded_layers)

    def float16(self, excluded_layers: _Classes = None) -> Self:
        """`float`, but to float16."""
        return self._with_floats(float16, excluded_layers)

    def bfloat16(self, excluded_layers: _Classes = None) -> Self:
        """`float`, but to bfloat16."""
        return self._with_floats(bfloat16, excluded_layers)

    def _with_floats(self, dtype: DType, excluded_layers: _Classes) -> Self:
        excluded = _classes(excluded_layers)
        chosen = [layer for layer in self.modules() if not isinstance(layer, excluded)]
        convert_layers(chosen, dtype, only_floats=True)
        return self

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """The settings that `repr` shows. Subclasses override it."""
        return ""

    def __repr__(self) -> str:
        extra = self.extra_repr()
        members = "\n".join(f"({name}): {layer!r}" for name, layer in self._sub_layers.items())
        settings = _block(extra) if "\n" in extra else extra
        return f"{self._get_name()}({settings}{members and _block(members)})"


Module = Layer

for _part in (Tree, Stateful):
    for _, _method in inspect.getmembers(_part, inspect.isfunction):
        register_api(inspect.unwrap(_method).__code__, "paddle.nn.Layer")


def _block(text: str) -> str:
    return f"\n{text}".replace("\n", "\n  ") + "\n"


def _dtype_named(given: Any) -> DType:
    try:
        return args.dtype(given)
    except TypeError as error:
        raise ValueError(*error.args) from None


def _classes(given: _Classes) -> tuple[type, ...]:
    if not isinstance(given, type | list | tuple | None):
        raise TypeError(blame(f"`excluded_layers` must be a class or a list, but got {given!r}"))
    return (given,) if isinstance(given, type) else tuple(given or ())


def convert_layers(layers: Iterable[Layer], dtype: DType, only_floats: bool = False) -> None:
    def convert(tensor: Tensor | None) -> None:
        if tensor is not None and tensor.spec.dtype is not dtype:
            ops.rebind(tensor, ops.copy(tensor, dtype))

    with using(mode().recording(False)):
        for layer in layers:
            for tensor in [*layer.parameters(False), *layer.buffers(False)]:
                if tensor.spec.dtype.is_float or not only_floats:
                    convert(tensor)
                    convert(tensor.accumulated)
            layer._dtype = dtype.label


def _move_layers(layers: Iterable[Layer], device: str) -> None:
    with using(mode().recording(False)):
        for layer in layers:
            for tensor in [*layer.parameters(False), *layer.buffers(False)]:
                for each in (tensor, tensor.accumulated):
                    if each is not None and each.spec.device != device:
                        ops.rebind(each, ops.transfer(each, device))


def described(**settings: Any) -> str:
    """Settings as `extra_repr` lists them. A `name` shows only if there is one."""
    shown = [f"{key}={value}" for key, value in settings.items() if key != "name" or value]
    return ", ".join(shown)
