"""The device queries answer as a CPU build of Paddle does."""

from against_paddle import agrees, refuses

test_queries_agree_with_paddle = agrees(
    """
    paddle.is_compiled_with_$what(), paddle.device.is_compiled_with_$what()
    paddle.get_device(), paddle.set_device("cpu"), paddle.device.cuda.device_count()
    paddle.get_cudnn_version(), paddle.is_compiled_with_custom_device("npu")
    p = floats(1).place; p, p.is_cpu_place(), p.is_gpu_place(), p == floats(1).place
    x = floats(2); x.cpu(), x.to("cpu"), x.to("cpu", "float64"), x.to(ints(1))
    paddle.version.full_version, paddle.version.major, paddle.version.cuda(), paddle.__version__
    """,
    what=["cuda", "rocm", "xpu", "ipu"],
)

test_absent_devices_are_refused_as_in_paddle = refuses("""
    paddle.set_device("gpu")
    paddle.set_device("abacus")
    floats(2).to("gpu")
""")
