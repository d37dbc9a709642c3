"""Compiles lowered functions with LLVM, through the disk cache, and loads them."""

import functools
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from oarlock import system
from oarlock.codegen import disk_cache
from oarlock.codegen.llvm import render
from oarlock.codegen.lowered import Function
from oarlock.codegen.target import Target, host_caches, host_target

_GENERATING_LAYERS = "backends", "codegen", "compiler", "core", "loops", "ops"

lock = threading.RLock()
"""Held around every use of LLVM, and across a fork, so that a child never finds it half way."""
system.hold_across_fork(lock)

loaded: dict[str, Any] = {}
"""Every module of this process, by cache key. Code is never unloaded: a thread may be in it."""


def load(*functions: Function) -> int:
    """The address of the last of `functions`, which may call the others."""
    with lock:
        key, name, *_ = _loaded(functions)
        address: int = loaded[key][name]
        return address


def load_built(build: Callable[..., Function], *arguments: Any) -> int:
    """`load(build(*arguments))`, for a pure function of Oarlock's own and picklable arguments.

    Building and printing a function take far longer than linking it, so the disk remembers which
    code a call led to, for as long as Oarlock's source files stay as they are.
    """
    call = pickle.dumps((build, arguments)).hex()
    setting = llvmlite.__version__, host_target(), host_caches(), _sources()
    recipe = disk_cache.key_of(f"{setting}\n{call}")
    with lock:
        key, name, *imports = (disk_cache.read(recipe, ".key") or b" ").decode().split(" ")
        if key not in loaded and key and (code := disk_cache.read(key)) is not None:
            loaded[key] = _link(code, imports, name, key)
        if key not in loaded:
            key, name, *_ = entry = _loaded([build(*arguments)])
            disk_cache.write(recipe, " ".join(entry).encode(), ".key")
        address: int = loaded[key][name]
        return address


def _loaded(functions: Sequence[Function]) -> list[str]:
    """Their key in `loaded`, the name that they export, and those that they import."""
    target = host_target()
    text, imports = render(functions, target)
    key = disk_cache.key_of(f"{llvmlite.__version__}\n{target}\n{text}")
    if key not in loaded:
        code = disk_cache.read(key)
        if code is None:
            code = _machine(target).emit_object(optimised(text, target))
            disk_cache.write(key, code)
        loaded[key] = _link(code, imports, functions[-1].name, key)
    return [key, functions[-1].name, *imports]


@functools.cache
def _sources() -> str:
    """A digest of the sizes and times of the files that generate code."""
    package, facts = os.path.dirname(os.path.dirname(__file__)), []
    for layer in _GENERATING_LAYERS:
        for folder, below, names in os.walk(os.path.join(package, layer)):
            below[:] = sorted(name for name in below if name != "__pycache__")
            for path in sorted(os.path.join(folder, name) for name in names):
                status = os.stat(path)
                facts.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return disk_cache.key_of(repr(facts or os.urandom(16)))  # in an archive, they have no times


def assembly(functions: Sequence[Function], target: Target) -> str:
    """The instructions that `functions` become on any target, the host or not."""
    with lock:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        text: str = _machine(target).emit_assembly(optimised(render(functions, target)[0], target))
        return text


def optimised(text: str, target: Target) -> Any:
    machine = _machine(target)
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The schedules have done the loop work, and the full pipeline only doubles compile time.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    options = llvm.create_pipeline_tuning_options(speed_level=0)
    passes.run(module, llvm.create_pass_builder(machine, options))
    return module


def _new_machine(target: Target) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, reloc="pic", codemodel="small", jit=True
    )


_machine = functools.cache(_new_machine)


@functools.cache
def _linker() -> Any:
    # ORC raises on a bad object or a missing symbol, where MCJIT crashes or says nothing.
    return llvm.create_lljit_compiler(_new_machine(host_target()))


def _link(code: bytes, imports: list[str], export: str, library: str) -> Any:
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in imports:
        builder.import_symbol(name, system.c_function_address(name))
    return builder.export_symbol(export).link(_linker(), library)
