"""CUDA source to a GPU's machine code, through the disk cache. It needs no GPU and no driver."""

from typing import Any

from cuda.bindings import nvrtc

from oarlock.codegen import disk_cache
from oarlock.codegen.gpu import CUDA


def cubin_of(source: str, capability: tuple[int, int]) -> bytes:
    key = disk_cache.key_of(repr((nvrtc.nvrtcVersion()[1:], capability, CUDA.options, source)))
    cubin = disk_cache.read(key, ".cubin")
    if cubin is None:
        cubin = compiled(source, capability)
        disk_cache.write(key, cubin, ".cubin")
    return cubin


def compiled(source: str, capability: tuple[int, int]) -> bytes:
    """CuPy's own compiler would flush subnormal floats to zero."""
    options = [f"--gpu-architecture=sm_{capability[0]}{capability[1]}", *CUDA.options]
    (program,) = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"oarlock.cu", 0, [], []))
    try:
        encoded = [option.encode() for option in options]
        if nvrtc.nvrtcCompileProgram(program, len(encoded), encoded)[0]:
            log = _fetched(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            reason = log.rstrip(b"\0").decode(errors="replace")
            raise RuntimeError(f"NVRTC cannot compile a kernel with {options}:\n{reason}")
        return _fetched(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _fetched(program: Any, size_of: Any, fill: Any) -> bytes:
    room = bytearray(*_checked(size_of(program)))
    _checked(fill(program, room))
    return bytes(room)


def _checked(answer: tuple[Any, ...]) -> tuple[Any, ...]:
    if answer[0]:
        raise RuntimeError(f"NVRTC failed with {answer[0].name}")
    return answer[1:]
