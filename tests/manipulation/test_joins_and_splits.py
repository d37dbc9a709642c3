import numpy as np
import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_stacks_agree_with_paddle = agrees(
    """
    paddle.$f([leaf(), leaf()])
    paddle.$f((leaf(3), leaf(3)))
    paddle.$f([leaf(2, 3), leaf(2, 3)])
    paddle.$f([leaf(2, 0, 3), leaf(2, 0, 3)])
    """,
    f="hstack vstack dstack column_stack row_stack",
)
test_joins_agree_with_paddle = agrees("""
    paddle.block_diag([leaf(), leaf(2), leaf(3, 2)])
    paddle.concat([leaf(0, 3), leaf(2, 3), leaf(0, 3)])
    paddle.stack([leaf(2) for _ in range(70)], 1)
""")
test_splits_agree_with_paddle = agrees("""
    paddle.tensor_split(leaf(7, 2), 3)
    paddle.tensor_split(input=leaf(2, 7), indices=[2, -2, 1, 9], dim=1)
    paddle.tensor_split(floats(2), 4)
    paddle.hsplit(leaf(4), 2), paddle.hsplit(leaf(2, 4), [1])
    paddle.vsplit(leaf(4, 2), 2), paddle.dsplit(leaf(1, 2, 4), (1, 3))
    leaf(2, 5).split_with_sizes([2, 3], 1)
    paddle.unstack(leaf(2, 3), -1, 3), paddle.unstack(floats(0, 3))
""")
test_repeats_agree_with_paddle = agrees("""
    leaf(2, 1).repeat(2, 1, 3), leaf(2).repeat([2]), leaf(2).repeat(repeats=(1, 2))
    paddle.expand_as(leaf(3, 1), ints(2, 3, 4))
    paddle.broadcast_tensors([leaf(3, 1), leaf(2), leaf()])
    paddle.meshgrid(leaf(2), leaf(3), leaf())
    paddle.meshgrid([floats(2), floats(3), floats(4)], indexing="xy")
    paddle.repeat_interleave(leaf(2, 3), 2), paddle.repeat_interleave(leaf(2, 3), 3, -2)
    paddle.repeat_interleave(leaf(2, 3), T([2, 0, 1]), dim=1, output_size=3)
""")
test_flips_agree_with_paddle = agrees(
    """
    paddle.rot90(leaf(2, 3, 4), $n, [2, 0])
    paddle.roll(leaf(2, 3), $n)
    paddle.roll(leaf(4, 3, 0), [$n, 1], [0, 2])
    paddle.roll(leaf(4, 3), [$n, 5], dims=[-2, 1])
    paddle.reverse(leaf(2, 3), [1])
    """,
    n=[0, 1, 2, -5],
)
test_bad_joins_and_splits_are_refused = refuses("""
    paddle.block_diag([floats(1, 2, 3)])
    paddle.hstack([floats(2, 3), floats(3, 3)])
    paddle.tensor_split(floats(3), 0)
    paddle.vsplit(floats(4), 2)
    floats(4).split_with_sizes([1, 2])
    paddle.unstack(floats(2, 3), 0, 1)
    paddle.broadcast_tensors([floats(2), ints(2)])
    paddle.meshgrid(floats(2, 2), floats(2))
    paddle.meshgrid(floats(2), indexing="yx")
    paddle.repeat_interleave(floats(2), 0)
    paddle.repeat_interleave(floats(2), T([1, 2, 3]))
    paddle.rot90(floats(2, 2), 1, [0, -2])
    paddle.roll(floats(2, 2), [1, 1])
    floats(2).repeat()
""")


@pytest.mark.parametrize(
    "call",
    [
        lambda x: paddle.split(x, -2),
        lambda x: paddle.split(x[:0], 2**40),
        lambda x: paddle.repeat_interleave(x, paddle.to_tensor([1, -1, 1, 1])),
        lambda x: paddle.repeat_interleave(x, 2, output_size=3),
    ],
)
def test_impossible_counts_raise(call):
    with pytest.raises(ValueError, match="must"):
        call(paddle.to_tensor(np.arange(4.0)))
