"""`@public`: derives a function's other spellings, `out=`, method and in-place twin."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, Literal, TypeAlias, TypeVar, cast

from oarlock import ops
from oarlock.core import placement
from oarlock.core.dim import shapes_may_equal
from oarlock.core.errors import blame, register_api
from oarlock.core.interception import divert
from oarlock.core.mode import mode, using
from oarlock.core.placement import current_device, on_device
from oarlock.core.tensor import Tensor
from oarlock.core.tracing import tracer
from oarlock.eager import shortcuts
from oarlock.paddle._args import REQUIRED
from oarlock.paddle._beside import beside_its_tensors
from oarlock.paddle._tensor_names import TENSOR_NAMES

_Target = TypeVar("_Target", bound=Callable[..., Any])
_Function: TypeAlias = Callable[..., Any]
Respell: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], tuple[Any, ...]]
"""Gives a call's positional arguments in the declared form, and may change its keywords."""

INPUT = {"input": "x"}
INPUT_OTHER = {"input": "x", "other": "y"}
INPUT_DIM = {"input": "x", "dim": "axis"}

_OUT = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Any)

# What these define only computes tensors from its arguments, so a graph may call it when it runs.
_COMPUTING = ("tensor.", "nn.functional.", "fft", "signal", "vision.ops.", "incubate.", "compat.")
_NOT_COMPUTING = (
    "attributes", "conversion", "dtypes", "exchange", "files", "generators", "printing", "proxy",
    "storage",
)  # fmt: skip


class _GivenTwice(TypeError, ValueError):
    """Paddle raises either class for this, depending on the API."""


def public(
    package: str = "paddle",
    *,
    method: bool = False,
    twin: bool | Literal["view", "any shape", "without out"] = False,
    out: bool = False,
    aliases: Mapping[str, str] | None = None,
    synonyms: tuple[str, ...] = (),
    respell: Respell | None = None,
) -> Callable[[_Target], _Target]:
    """Publish a function or class as a member of `package`, such as "paddle.nn.functional".

    `twin` defines the in-place `name_` beside it and `synonyms` other names (list both in
    `__all__`); `method` attaches to Tensor those that Paddle attaches. `out` adds the keyword
    `out`, and `aliases` maps other keywords to its parameters' names.
    """

    def publish(target: _Target) -> _Target:
        name, home = target.__name__, sys.modules[target.__module__]
        target.__module__ = f"oarlock.{package}"  # so that pickles survive a file split
        if isinstance(target, type):
            _register_methods(target, f"{package}.{name}")
            return target
        register_api(target.__code__, f"{package}.{name}")
        main = _with_spellings(target, package, aliases or {}, out, respell)
        if _is_computing(home.__name__):
            main = _with_shortcut(main, package)
        is_disguised = any(each is REQUIRED for each in target.__defaults__ or ())
        if out or is_disguised:
            vars(main)["__signature__"] = _shown_signature(target, out)
        functions = dict.fromkeys([name, *synonyms], main)
        if twin:
            source = _without_out(target) if twin == "without out" else target
            written = _renamed(_in_place(source, twin), package, f"{name}_")
            if is_disguised:
                vars(written)["__signature__"] = _shown_signature(target, False)
            written = _with_spellings(written, package, aliases or {}, False, respell)
            functions |= {f"{each}_": written for each in functions}
        for each, function in functions.items():
            setattr(home, each, function)
            if method and each in TENSOR_NAMES:
                setattr(Tensor, each, function)
        _make_deferrable(target, home.__name__)
        return cast(_Target, main)

    return publish


def _is_computing(home: str) -> bool:
    path = home.removeprefix("oarlock.paddle.")
    return path.startswith(_COMPUTING) and not path.endswith(_NOT_COMPUTING)


def _make_deferrable(function: _Function, home: str) -> None:
    if _is_computing(home) or function.__name__ == "to_tensor":
        divert(function, functools.partial(_traced_or_deferred, function))


def _with_shortcut(function: _Function, package: str) -> _Function:
    if function.__name__ == "__setitem__":
        return function  # it writes, and names its device itself
    if function.__name__.removesuffix("__").endswith("_"):
        return _renamed(beside_its_tensors(function), package, function.__name__)  # it writes

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        return shortcuts.call(function, args, keywords)

    return _renamed(call, package, function.__name__)


def _traced_or_deferred(
    public: _Function, function: _Function, args: Any, keywords: dict[str, Any]
) -> Any:
    if tracer() is None:
        return function(*args, **keywords)
    from oarlock.paddle._deferring import traced  # graphs load only when one is built

    return traced(public, function, args, keywords)


def _register_methods(kind: type, name: str) -> None:
    for method in vars(kind).values():
        if not inspect.isfunction(method) and not isinstance(method, staticmethod | classmethod):
            continue
        # A decorator's wrapper shares its code with all its other uses, unless it was renamed.
        inner = inspect.unwrap(cast(_Function, method))
        register_api(inner.__code__, name)
        if inspect.isfunction(method) and method.__code__.co_name == inner.__qualname__:
            register_api(method.__code__, name)


def member(function: _Target) -> _Target:
    """Attach a function to Tensor, under its own name, without making it a `paddle` function."""
    register_api(function.__code__, f"paddle.Tensor.{function.__name__}")
    is_computing = _is_computing(function.__module__)
    method = _with_shortcut(function, "paddle.Tensor") if is_computing else function
    setattr(Tensor, function.__name__, method)
    _make_deferrable(function, function.__module__)
    return function


def attribute(read: _Target) -> _Target:
    """Give Tensor a property that cannot be set, named and described by its getter."""
    register_api(read.__code__, f"paddle.Tensor.{read.__name__}")
    setattr(Tensor, read.__name__, property(read))
    return read


def with_aliases(**aliases: str) -> Callable[[_Target], _Target]:
    """Let a method take other keywords for its parameters: `@with_aliases(input="x")`."""

    def wrap(method: _Target) -> _Target:
        def call(*args: Any, **keywords: Any) -> Any:
            return method(*args, **_unaliased(keywords, aliases)) if keywords else method(*args)

        call.__code__ = call.__code__.replace(co_name=method.__qualname__)  # see `_renamed`
        return cast(_Target, functools.wraps(method)(call))

    return wrap


def _unaliased(keywords: dict[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
    for alias in aliases.keys() & keywords.keys():
        if aliases[alias] in keywords:
            raise _GivenTwice(blame(f"give `{aliases[alias]}` or `{alias}`, not both"))
        keywords[aliases[alias]] = keywords.pop(alias)
    return keywords


def attach(**members: object) -> None:
    """Give Tensor methods or properties under the names given."""
    for name, value in members.items():
        setattr(Tensor, name, value)


def make_callable(module: str, function: _Function) -> None:
    """Let a package also be a function, as Paddle's `tensor` and `device` are."""
    kind = type("CallableModule", (ModuleType,), {"__call__": staticmethod(function)})
    sys.modules[module].__class__ = kind


def spread_sizes(position: int) -> Respell:
    """Let the shape at `position` come as separate integers: `zeros(2, 3)`."""

    def respell(args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        if len(args) > position + 1 and isinstance(args[position], int):
            return *args[:position], args[position:]
        return args

    return respell


def stored(out: object, result: Tensor) -> Tensor:
    """`result`, or `out` once it holds it. As in Paddle, `out` takes on its shape and dtype."""
    if out is None:
        return result
    if not isinstance(out, Tensor):
        raise TypeError(blame(f"`out` must be a Tensor, but got {type(out).__name__}"))
    if ops.is_live_leaf(out) and mode().records:
        with using(mode().recording(False)):  # it stays a leaf
            return stored(out, result)
    if (out.spec.shape, out.spec.dtype) == (result.spec.shape, result.spec.dtype):
        return ops.write(out, result)
    out.grad = None
    return _replaced(out, result)


def _replaced(x: Tensor, result: Tensor) -> Tensor:
    """Rebinding counts as a write to `result`, whose values its own gradient may need."""
    return ops.rebind(x, ops.copy(result) if result.spec.needs_grad else result)


def all_stored(out: object, results: Any) -> Any:
    if out is None or isinstance(results, Tensor):
        return stored(out, results)
    if not isinstance(out, tuple | list) or len(out) != len(results):
        raise TypeError(blame(f"`out` must hold {len(results)} Tensors, but got {out!r}"))
    return getattr(results, "_make", tuple)(map(stored, out, results))


def _renamed(function: _Function, package: str, name: str) -> _Function:
    """Give a closure code unequal to any other, by which errors and profiles can name it."""
    function.__name__ = function.__qualname__ = name
    function.__code__ = function.__code__.replace(co_name=f"{package}.{name}")
    register_api(function.__code__, f"{package}.{name}")
    return function


def _shown_signature(function: _Function, takes_out: bool) -> inspect.Signature:
    signature = inspect.signature(function)
    parameters = [
        each.replace(default=each.empty) if each.default is REQUIRED else each
        for each in signature.parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    if takes_out and "out" not in signature.parameters:
        parameters.append(_OUT)
    return signature.replace(parameters=parameters)


def _with_spellings(
    function: _Function,
    package: str,
    aliases: Mapping[str, str],
    takes_out: bool,
    respell: Respell | None,
) -> _Function:
    if not aliases and not takes_out and respell is None:
        return function
    special = {*aliases, *(["out"] if takes_out else [])}

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if respell is not None:
            args = respell(args, keywords)
        if not keywords:
            return function(*args)
        if special.isdisjoint(keywords):
            return function(*args, **keywords)
        destination = keywords.pop("out", None) if takes_out else None
        return all_stored(destination, function(*args, **_unaliased(keywords, aliases)))

    return _renamed(call, package, function.__name__)


def _without_out(function: _Function) -> _Function:
    """`function` less its positional parameter `out`."""
    signature = inspect.signature(function)
    at = list(signature.parameters).index("out")

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        return function(*args[:at], *([None, *args[at:]] if args[at:] else []), **keywords)

    others = [each for each in signature.parameters.values() if each.name != "out"]
    vars(call)["__signature__"] = signature.replace(parameters=others)
    return call


def _in_place(function: Callable[..., Tensor], kind: bool | str) -> Callable[..., Tensor]:
    @functools.wraps(function)
    def twin(x: Tensor, *args: Any, **keywords: Any) -> Tensor:
        if placement.uses_devices and isinstance(x, Tensor) and x.spec.device != current_device():
            with on_device(x.spec.device):
                return twin(x, *args, **keywords)
        if kind == "view":
            return ops.rebind(x, function(x, *args, **keywords))
        source = x
        if mode().records and isinstance(x, Tensor):
            operands = (x, *args, *keywords.values())
            if any(isinstance(each, Tensor) and each.spec.needs_grad for each in operands):
                source = ops.copy(x)  # the gradient may need the values about to be lost
                args = tuple([source if each is x else each for each in args])
                keywords = {key: source if each is x else each for key, each in keywords.items()}
        result = function(source, *args, **keywords)
        if result.spec.shape == x.spec.shape and result.spec.dtype is x.spec.dtype:
            return ops.write(x, result)
        if kind != "any shape" and result.spec.shape != x.spec.shape:
            if shapes_may_equal(result.spec.shape, x.spec.shape):  # a run will tell
                result = ops.reshape(result, x.spec.shape)
                return (ops.write if result.spec.dtype is x.spec.dtype else ops.rebind)(x, result)
            got = f"{list(result.spec.shape)} for {list(x.spec.shape)}"
            raise ValueError(blame(f"an in-place result must keep the shape of `x`, but got {got}"))
        return _replaced(x, result)

    twin.__doc__ = f"`{function.__name__}`, applied to its first argument in place."
    return twin
