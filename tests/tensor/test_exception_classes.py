"""Bad calls for which Paddle's class is not the usual one."""

from against_paddle import refuses

test_paddles_class_catches_it = refuses(
    """
    paddle.zeros(paddle.to_tensor([0.5, 2.0]))
    paddle.roll(floats(2, 3), paddle.to_tensor([0.5, 1.0]), [0, 1])
    paddle.linspace(0, 1, paddle.to_tensor([2, 3], "int32"))
    paddle.randn([-2])
    paddle.randint(0, 9, [3, -2])
    paddle.diff(floats(2, 4), axis=2, prepend=floats(2, 4))
    paddle.masked_select(floats(3, 5), floats(2, 5) > 0)
    paddle.scatter_add(floats(1, 2), 1, paddle.to_tensor([[2]]), floats(1, 1))
    paddle.tensordot(floats(3, 2, 5), floats(5, 3), [[0, 2], [1, 0, 0]])
    """
)
