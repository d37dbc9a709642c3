"""Quicker compiling on PoCL 3.0. A back end for another driver needs nothing like this.

That release parses a megabyte of declarations for each program, which takes several times as long
as the rest. Here that header is switched off, and only what kernels call is declared.
"""

_OF_ONE = (
    "acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 fabs floor lgamma log log10 "
    "log1p log2 rint sin sinh sqrt tan tanh trunc"
)
_OF_TWO = "atan2 copysign fmod hypot pow"

_PURE = [
    "size_t get_local_id(uint)",
    "size_t get_group_id(uint)",
    "uint mul_hi(uint, uint)",
    *[f"{kind} min({kind}, {kind})" for kind in ("int", "long")],
    *[
        f"{kind} {name}({', '.join([kind] * count)})"
        for count, names in enumerate([_OF_ONE, _OF_TWO, "fma"], start=1)
        for name in names.split()
        for kind in ("float", "double")
    ],
]
_OTHERS = [
    "void __attribute__((convergent)) barrier(cl_mem_fence_flags)",
    "int atomic_add(volatile __global int*, int)",
    "int atomic_max(volatile __global int*, int)",
    "uint atomic_cmpxchg(volatile __global uint*, uint, uint)",
    "long atom_add(volatile __global long*, long)",
    "ulong atom_cmpxchg(volatile __global ulong*, ulong, ulong)",
]

VERSION = "PoCL 3.0"
OPTION = "-D_OPENCL_H_"
DECLARATIONS = "".join(
    [f"__attribute__((overloadable, const)) {each};\n" for each in _PURE]
    + [f"__attribute__((overloadable)) {each};\n" for each in _OTHERS]
)
