"""Calling a layer, with the hooks that run before and after its `forward`."""

import copy
import itertools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Self, TypeAlias
from weakref import ref

from oarlock.core.timeline import span, watch

__all__: list[str] = []

Hook: TypeAlias = Callable[..., Any]
Hooks: TypeAlias = OrderedDict[int, Hook]

_serials = itertools.count()


class HookHandle:
    """Takes a hook off again, by `remove` or at the end of a `with` block."""

    def __init__(self, hooks: Hooks, hook: Hook, prepend: bool = False) -> None:
        # An unpickled layer may hold serial numbers from another process.
        self._hook_id = next(serial for serial in _serials if serial not in hooks)
        self._hooks = ref(hooks)
        hooks[self._hook_id] = hook
        hooks.move_to_end(self._hook_id, last=not prepend)

    def remove(self) -> None:
        if hooks := self._hooks():
            hooks.pop(self._hook_id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)
        if (hooks := self._hooks()) is not None:
            twin._hooks = ref(copy.deepcopy(hooks, memo))
        return twin


class Hooked:
    """The part of Layer that makes it callable."""

    def __init__(self) -> None:
        self._forward_pre_hooks: Hooks = OrderedDict()
        self._forward_post_hooks: Hooks = OrderedDict()
        self._hooks_with_kwargs: set[int] = set()
        self._hooks_always_called: set[int] = set()

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """The layer's computation, which each subclass defines."""
        raise NotImplementedError(f"paddle.nn.Layer: {type(self).__name__} must define `forward`")

    def __call__(self, /, *inputs: Any, **kwargs: Any) -> Any:
        if watch.timeline is not None:
            with span("Forward", type(self).__name__):
                return self._call_with_hooks(inputs, kwargs)
        if self._forward_pre_hooks or self._forward_post_hooks:
            return self._call_with_hooks(inputs, kwargs)
        return self.forward(*inputs, **kwargs) if kwargs else self.forward(*inputs)

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Run `hook(layer, inputs)` before each call. A result other than None replaces `inputs`.

        With `with_kwargs`, it also takes the keywords, and returns None or both.
        """
        handle = HookHandle(self._forward_pre_hooks, hook, prepend)
        if with_kwargs:
            self._hooks_with_kwargs.add(handle._hook_id)
        return handle

    def register_forward_post_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        """Run `hook(layer, inputs, output)` after each call. A result replaces `output`.

        `with_kwargs` passes the keywords before `output`; `always_call` runs it after errors too.
        """
        handle = HookHandle(self._forward_post_hooks, hook, prepend)
        if with_kwargs:
            self._hooks_with_kwargs.add(handle._hook_id)
        if always_call:
            self._hooks_always_called.add(handle._hook_id)
        return handle

    register_forward_hook = register_forward_post_hook

    def _call_with_hooks(self, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        output, waiting = None, list(self._forward_post_hooks.items())

        def run_after(serial: int, hook: Hook) -> Any:
            keywords = [kwargs] if serial in self._hooks_with_kwargs else []
            changed = hook(self, inputs, *keywords, output)
            return output if changed is None else changed

        try:
            for serial, hook in list(self._forward_pre_hooks.items()):
                if serial in self._hooks_with_kwargs:
                    inputs, kwargs = hook(self, inputs, kwargs) or (inputs, kwargs)
                elif (changed := hook(self, inputs)) is not None:
                    inputs = changed if isinstance(changed, tuple) else (changed,)
            output = self.forward(*inputs, **kwargs)
            while waiting:
                output = run_after(*waiting.pop(0))
        except Exception:
            for serial, hook in waiting:
                if serial in self._hooks_always_called:
                    run_after(serial, hook)
            raise
        return output
