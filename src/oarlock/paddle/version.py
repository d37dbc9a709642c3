"""The release of Paddle that Oarlock stands in for, described as a CPU build describes itself."""

from oarlock.paddle._missing import module_getattr

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"
is_tagged = True
commit = "7688495538f4d6c1893f084dd238a402e8f68ab6"
# Paddle reports an absent library with these values, and clients compare against them.
cuda_version = cudnn_version = cinn_version = "False"
xpu_xre_version = xpu_xccl_version = xpu_xhpc_version = "False"
nccl_version, tensorrt_version, with_mkl = "0", "None", "OFF"
hip = hip_version = None
compiled_cuda_archs: list[int] = []


class _Version(str):
    """A library's version. Programs call it, as in `cuda()`, or read it, as they do torch's."""

    def __call__(self) -> str:
        return str(self)


cuda, cudnn, cinn = _Version(cuda_version), _Version(cudnn_version), _Version(cinn_version)
xpu_xre, xpu_xccl = _Version(xpu_xre_version), _Version(xpu_xccl_version)
xpu = xpu_xhpc = _Version(xpu_xhpc_version)
nccl, tensorrt, mkl = _Version(nccl_version), _Version(tensorrt_version), _Version(with_mkl)


def cuda_archs() -> list[int]:
    """The GPU architectures that kernels were built for."""
    return compiled_cuda_archs


def show() -> None:
    """Print the version, its parts, and the versions of the libraries."""
    parts = ("full_version", "major", "minor", "patch", "rc", "cuda", "cudnn", "hip", "nccl")
    for name in (*parts, "xpu_xre", "xpu_xccl", "xpu_xhpc", "cinn", "tensorrt_version"):
        print(f"{name}: {globals()[name]}")
    print(f"cuda_archs: {cuda_archs()}")


__getattr__ = module_getattr(__name__)
