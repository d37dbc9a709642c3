"""All that differs between OpenCL C and CUDA, and between one GPU and another."""

from typing import NamedTuple

ENTRY = "oarlock_kernel"
"""The name of the one kernel in each source text."""

GROUP = 256
"""The threads of every work-group."""


class Dialect(NamedTuple):
    """A C-like language. The prelude names the integer types, and defines these functions:
    `f32_of_bits`, `f64_of_bits`, `bits_of_f32`, `f32_of_f16`, `f16_of_f32` and `high_product`."""

    prelude: str
    atomics: str
    """Defines `max_into_i32`, and `add_into_` for `i32`, `i64`, `float` and `double`."""
    kernel: str
    """What stands before a kernel's name."""
    device_memory: str
    """What stands before the type that a pointer into a buffer points at."""
    group_memory: str
    """What stands before an array that a work-group shares."""
    barrier: str
    thread: str
    """A thread's number within its group."""
    group: str
    options: tuple[str, ...]
    """For the compiler. It must not fuse a product with a sum, since the CPU's does not."""


class Limits(NamedTuple):
    """What a schedule knows of a device."""

    dialect: Dialect
    threads: int
    """How many threads it takes to keep the device busy."""
    argument_bytes: int
    """The room for a kernel's parameters."""
    is_deterministic: bool = False
    """Whether even long scatters must add floats in order, which is slower than atomics."""


OPENCL = Dialect(
    prelude="""\
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;
#define f32_of_bits as_float
#define f64_of_bits as_double
#define bits_of_f32 as_uint
#define high_product mul_hi
// In integers, since `half` is optional and PoCL miscompiles `vstore_half` between barriers.
static inline float f32_of_f16(u16 bits) {
  u32 size = bits & 0x7FFF, subnormal = as_uint(size * 0x1p-24f);
  u32 normal = (size << 13) + (size < 0x7C00 ? 0x38000000 : 0x70000000);
  return as_float((size < 0x400 ? subnormal : normal) | (u32)(bits & 0x8000) << 16);
}
static inline u16 f16_of_f32(float x) {
  u32 size = as_uint(x) & 0x7FFFFFFF, subnormal = as_uint(as_float(size) + 0.5f) & 0x7FF;
  u32 normal = (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
  u32 finite = size < 0x38800000 ? subnormal : normal, other = size > 0x7F800000 ? 0x7E00 : 0x7C00;
  return (size < 0x47800000 ? finite : other) | (as_uint(x) >> 16 & 0x8000);
}
""",
    atomics="""\
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define max_into_i32 atomic_max
#define add_into_i32 atomic_add
#define add_into_i64 atom_add
#define ADD_INTO(real, bits, exchange) \\
  static inline void add_into_##real(__global real* goal, real x) { \\
    volatile __global bits* word = (volatile __global bits*)goal; \\
    bits old, seen = *word; \\
    do { old = seen; seen = exchange(word, old, as_##bits(as_##real(old) + x)); } \\
    while (seen != old); \\
  }
ADD_INTO(float, uint, atomic_cmpxchg)
ADD_INTO(double, ulong, atom_cmpxchg)
""",
    kernel=f"__kernel __attribute__((reqd_work_group_size({GROUP}, 1, 1))) void",
    device_memory="__global ",
    group_memory="__local __attribute__((aligned(16)))",
    barrier="barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    thread="get_local_id(0)",
    group="get_group_id(0)",
    options=(),
)

CUDA = Dialect(
    prelude="""\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64;
#define f32_of_bits __uint_as_float
#define f64_of_bits __longlong_as_double
#define bits_of_f32 __float_as_uint
#define high_product __umulhi
__device__ inline float f32_of_f16(u16 bits) {
  float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x;
}
__device__ inline u16 f16_of_f32(float x) {
  u16 bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits;
}
""",
    atomics="""\
#define max_into_i32 atomicMax
#define add_into_i32 atomicAdd
#define add_into_i64(goal, x) atomicAdd((u64*)(goal), (u64)(x))
#define add_into_float atomicAdd
#define add_into_double atomicAdd
""",
    kernel=f'extern "C" __global__ void __launch_bounds__({GROUP})',
    device_memory="",
    group_memory="__shared__ __align__(16)",
    barrier="__syncthreads()",
    thread="threadIdx.x",
    group="blockIdx.x",
    options=("--fmad=false",),
)
