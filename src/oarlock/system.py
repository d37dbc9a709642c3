"""Every call whose behaviour depends on the operating system.

`OARLOCK_PORTABLE=1` takes the paths of a system without pthreads, fork or exec on any
system, which is how they are tested. Only the standard library is imported at start-up.
"""

import contextlib
import gc
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, BinaryIO, NoReturn

if TYPE_CHECKING:
    from mmap import mmap
    from threading import RLock

_CGROUPS, _OWN_CGROUPS = "/sys/fs/cgroup", "/proc/self/cgroup"
_CACHES = "/sys/devices/system/cpu/cpu0/cache"


def is_posix() -> bool:
    """Whether pthreads and exec may be used."""
    return os.name == "posix" and os.environ.get("OARLOCK_PORTABLE", "0") in ("", "0")


def start_method() -> str:
    """How `multiprocessing` should start workers. Forking is unsafe on macOS."""
    return "fork" if is_posix() and sys.platform == "linux" else "spawn"


def after_fork(reset: Callable[[], object]) -> None:
    """Call `reset` in every forked child, which inherits locks but not their holders."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def hold_across_fork(lock: "RLock") -> None:
    """Make a fork wait for `lock`, so that the child never inherits half of what it guards."""
    if hasattr(os, "register_at_fork"):
        release = lock.release
        os.register_at_fork(before=lock.acquire, after_in_parent=release, after_in_child=release)


def replace_process(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Run `command` in place of this process, and end with its exit status."""
    sys.stdout.flush()
    sys.stderr.flush()
    if is_posix():
        os.execve(command[0], list(command), environment)
    import signal
    import subprocess

    child = subprocess.Popen(command, env=environment)
    # The terminal sends Ctrl-C to the child too, and the child decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    status = child.wait()
    sys.exit(status if status >= 0 else 128 - status)


def orphan_killer() -> Callable[[], object] | None:
    """What a new child calls, before exec, to be killed when its parent dies. Only Linux can."""
    if not is_posix() or sys.platform != "linux":
        return None
    import ctypes
    import functools
    import signal

    set_parent_death_signal = 1
    return functools.partial(ctypes.CDLL(None).prctl, set_parent_death_signal, int(signal.SIGKILL))


def is_bound_to_cores() -> bool:
    """Whether this process may use fewer cores than its parent."""
    with contextlib.suppress(AttributeError, OSError):
        return os.sched_getaffinity(0) < os.sched_getaffinity(os.getppid())
    return False


def usable_cores() -> int:
    """The cores that affinity and a container's CPU quota leave to this process."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return max(min([cores, *_cpu_quotas()]), 1)


def _cpu_quotas() -> Iterator[int]:
    """In cores, for each control group that holds this process, of either version."""

    def read(*parts: str) -> str:
        with contextlib.suppress(OSError, ValueError), open(os.path.join(*parts)) as file:
            return file.read()
        return ""

    for line in read(_OWN_CGROUPS).splitlines() or ["0::/"]:
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        names = [name for name in path.split("/") if name]
        # Inside a container, the group may be mounted as the root.
        for depth in range(len(names) + 1):
            folder = os.path.join(_CGROUPS, "cpu" if controllers else "", *names[:depth])
            with contextlib.suppress(ValueError):  # no file, or "max" for no quota
                quota, period = map(int, " ".join(read(folder, name) for name in files).split())
                if quota > 0 and period > 0:
                    yield math.ceil(quota / period)


def data_cache_bytes() -> dict[int, int]:
    """The size of each level of the first core's data cache, as far as the system tells."""
    sizes: dict[int, int] = {}

    def read(index: str, name: str) -> str:
        with open(os.path.join(_CACHES, index, name)) as file:
            return file.read().strip()

    with contextlib.suppress(OSError, ValueError):
        for index in os.listdir(_CACHES):
            if index.startswith("index") and read(index, "type") != "Instruction":
                sizes[int(read(index, "level"))] = int(read(index, "size").removesuffix("K")) << 10
    return sizes


def mapped_memory(size: int) -> "mmap":
    """Zeroed pages, which a forked child copies, and which go back to the system when dropped."""
    import mmap

    memory = mmap.mmap(
        -1, size, access=mmap.ACCESS_COPY if os.name == "posix" else mmap.ACCESS_WRITE
    )
    with contextlib.suppress(AttributeError, OSError):  # fewer page faults, where Linux offers it
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def discard_pages(memory: "mmap", start: int, size: int) -> None:
    """Let the system take back the whole pages in a stretch, whose contents are then lost."""
    import mmap

    first, end = start + -start % mmap.PAGESIZE, start + size - (start + size) % mmap.PAGESIZE
    if first < end:
        with contextlib.suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_DONTNEED, first, end - first)


def unlink_mapped(prefix: str) -> None:
    """Remove the names of the files that this process has mapped, if their paths start so."""
    with contextlib.suppress(OSError), open("/proc/self/maps", errors="replace") as maps:
        for path in {line.split(maxsplit=5)[-1].strip() for line in maps}:
            if path.startswith(prefix):
                with contextlib.suppress(OSError):
                    os.unlink(path)


def cache_folder() -> str:
    """Where compiled kernels are kept between runs."""
    if chosen := os.environ.get("OARLOCK_CACHE_DIR"):
        return chosen
    import platformdirs

    return platformdirs.user_cache_dir("oarlock", appauthor=False)


def is_private(folder: str) -> bool:
    """Whether `folder` is safe to load machine code from: no stranger can write to it."""
    if not is_posix():
        return True
    status = os.stat(folder)
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & 0o002


def c_function_address(name: str) -> int:
    """The address of a function of the interpreter, the C library or the maths library."""
    import ctypes

    # On POSIX, `pythonapi` finds whatever the process has loaded.
    libraries = [ctypes.pythonapi, *([ctypes.CDLL("ucrtbase")] if os.name == "nt" else [])]
    for library in libraries:
        if function := getattr(library, name, None):
            return ctypes.cast(function, ctypes.c_void_p).value or 0
    raise OSError(f"the C function {name} is not loaded in this process")


@contextlib.contextmanager
def exclusive(file: BinaryIO) -> Iterator[None]:
    """Make other processes wait for `file`, on systems whose locks end with their holder."""
    if not is_posix():
        yield
        return
    import fcntl

    fcntl.lockf(file, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.lockf(file, fcntl.LOCK_UN)


@contextlib.contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is completely written."""
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe must stay one
        with open(path, "wb") as file:
            yield file
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            yield file
        with contextlib.suppress(FileNotFoundError):
            os.chmod(draft, os.stat(target).st_mode)
        os.replace(draft, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise


@contextlib.contextmanager
def pausing_collection() -> Iterator[None]:
    """For work that makes many lasting objects, which the collector would scan again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
