"""A worker's start and end: import the framework, then serve, or fork those who serve."""

import contextlib
import faulthandler
import gc
import importlib
import os
import shutil
import signal
import socket
import sys
import traceback
import warnings

from . import wire
from .adapter import Adapter
from .serving import serve


def main(options: wire.Message) -> None:
    # Frameworks print, and read, whenever they like: keep them off the messages.
    incoming, outgoing = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    adapter = _import_adapter(options)
    if options["fork"]:
        if options["framework"] == "oarlock":
            _import_lazy_parts()
        gc.freeze()  # or each child's collector would copy every page of the framework
        _fork_on_demand(socket.socket(fileno=incoming), adapter, options)
    else:
        _work(incoming, outgoing, adapter, options)
    os._exit(0)  # tearing a framework down takes longer than most runs


def _import_adapter(options: wire.Message) -> Adapter:
    if options["framework"] == "torch":
        from .on_torch import TorchAdapter

        return TorchAdapter(options)
    from .modes import ADAPTERS

    return ADAPTERS[options["mode"]](options)


def _import_lazy_parts() -> None:
    """Oarlock imports these at first use, which each forked worker would pay for again."""
    for name in ("oarlock.backends.cpu.backend", "oarlock.paddle.nn"):
        with contextlib.suppress(ImportError):  # a call that needs it will say so
            importlib.import_module(name)


def _work(incoming: int, outgoing: int, adapter: Adapter, options: wire.Message) -> None:
    os.chdir(options["folder"])
    limit_resources(options["memory_mib"] << 20)
    # The parent kills a worker whose replies have ended, so only its exit may end them.
    with open(incoming, "rb") as requests, open(outgoing, "wb", closefd=False) as replies:
        wire.send(replies, {})  # ready, so no time limit pays for the imports
        while True:
            try:
                request = wire.receive(requests)
            except EOFError:
                return
            if not options["fork"]:
                # Nobody else would end a hung worker whose parent was killed.
                faulthandler.dump_traceback_later(2 * request["timeout"] + 1, exit=True)
            wire.send(replies, serve(adapter, request))
            faulthandler.cancel_dump_traceback_later()


def limit_resources(memory: int) -> None:
    """Allow `memory` bytes beyond what the imports took, where the system can count them."""
    with contextlib.suppress(ImportError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with open("/proc/self/statm") as counts:
            limit = int(counts.read().split()[5]) * resource.getpagesize() + memory
        inherited, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if inherited == resource.RLIM_INFINITY or limit < inherited:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))


def _fork_on_demand(control: socket.socket, adapter: Adapter, options: wire.Message) -> None:
    """Start and stop workers until the parent goes, and then take them all along."""
    children: set[int] = set()
    with contextlib.suppress(ConnectionError):
        while True:
            order, files, _, _ = socket.recv_fds(control, wire.ORDER.size, 2)
            if not order:
                break
            command, pid = wire.ORDER.unpack(order)
            if command == wire.STOP:
                children.remove(pid)
                answer = _stop(pid)
            elif answer := os.fork():
                children.add(answer)
            else:
                control.close()
                _work_in_child(files[0], files[1], adapter, options)
            for file in files:
                os.close(file)
            control.sendall(wire.ORDER.pack(command, answer))
    for pid in children:
        _stop(pid)
    shutil.rmtree(options["folder"], ignore_errors=True)  # a killed parent cannot


def _work_in_child(connection: int, log: int, adapter: Adapter, options: wire.Message) -> None:
    try:
        os.dup2(log, 1)
        os.dup2(log, 2)
        _work(connection, os.dup(connection), adapter, options)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def _stop(pid: int) -> int:
    os.kill(pid, signal.SIGKILL)  # a child that has died already keeps its own status
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
