"""Products, contractions, norms and distances, compared with real Paddle forward and backward."""

from against_paddle import agrees, refuses

test_matrix_products = agrees("""
    paddle.matmul(leaf(2, 1, 3, 4), leaf(1, 5, 2, 4), transpose_y=True)
    paddle.matmul(input=leaf(4), other=leaf(2, 4, 3)), leaf(3).matmul(leaf(3))
    paddle.matmul(leaf(2, 3, dtype="complex64"), floats(3, 2)), floats(3).matmul(ints(3))
    paddle.mm(leaf(2, 3), leaf(3, 4)), paddle.mv(leaf(2, 3), leaf(3))
    paddle.bmm(leaf(2, 3, 4), mat2=leaf(2, 4, 5))
    paddle.addmm(leaf(1, 4), leaf(2, 3), leaf(3, 4), 0.5, 2)
    leaf(2, 2).addmm(leaf(2, 3), leaf(3, 2))
    paddle.baddbmm(leaf(2, 3, 5), leaf(2, 3, 4), leaf(2, 4, 5), beta=0.5, alpha=2)
    paddle.addmm(floats(2, 2) / 0, floats(2, 3), floats(3, 2), beta=0)
    paddle.linalg.multi_dot([leaf(3), leaf(3, 5), leaf(5, 2), leaf(2, 6), leaf(6)])
    paddle.linalg.multi_dot([leaf(2, 3), leaf(3, 4)]), paddle.matrix_transpose(leaf(2, 3, 4))
""")

test_vector_products = agrees("""
    paddle.dot(leaf(4), leaf(4)), paddle.dot(leaf(2, 4), leaf(2, 4)), paddle.dot(ints(3), ints(3))
    paddle.dot(leaf(3, dtype="complex64"), leaf(3, dtype="complex64"))
    paddle.vecdot(leaf(2, 3, dtype="complex64"), leaf(2, 3, dtype="complex64"), 0)
    paddle.vecdot(leaf(2, 3), leaf(3)), paddle.outer(leaf(2, 2), leaf(3))
    paddle.inner(leaf(2, 3), leaf(4, 2, 3)), paddle.inner(leaf(), leaf(2, 3))
    paddle.kron(leaf(2, 3), leaf(2, 1, 2)), paddle.kron(ints(2), ints(1, 3))
    paddle.cross(leaf(2, 3, 3), leaf(2, 3, 3)), paddle.cross(leaf(3, 3), leaf(3, 3), axis=-1)
""")

test_einsum = agrees("""
    paddle.einsum("ij,jk->ik", leaf(2, 3), leaf(3, 4))
    paddle.einsum("kj, ji", leaf(2, 3), leaf(3, 4))
    paddle.einsum("ii", leaf(3, 3)), paddle.einsum("ii->i", leaf(3, 3))
    paddle.einsum("ijk->kj", leaf(2, 3, 4)), paddle.einsum("i->ii", floats(3))
    paddle.einsum("i,j", leaf(2), leaf(3)), paddle.einsum("bi,bi->b", leaf(2, 3), leaf(2, 3))
    paddle.einsum("...ij,...jk->...ik", leaf(2, 1, 3, 4), leaf(5, 4, 2))
    paddle.einsum("ab,bc,cd,d->a", leaf(2, 3), leaf(3, 4), leaf(4, 5), leaf(5))
    paddle.einsum("ijk,kl->i", leaf(2, 3, 4), leaf(4, 5))
    paddle.einsum("ij,jk", leaf(2, 3, dtype="complex64"), leaf(3, 2, dtype="complex64"))
    paddle.einsum("ij,jk", floats(2, 0), floats(0, 3))
""")

test_tensordot = agrees(
    "paddle.tensordot(leaf(2, 3, 3), leaf(3, 3, 2), $axes)",
    axes=[
        "0",
        "2",
        "[1]",
        "[[1, 2], [1, 0]]",
        "[[1, 0], [0, 2]]",
        "T([[2], [0]])",
        "[[2, 1], [0]]",
    ],
)

test_vector_norms = agrees(
    """
    x = leaf(2, 3, 4); paddle.linalg.vector_norm(x, $p), paddle.norm(x, $p, 1, keepdim=True)
    paddle.dist(leaf(2, 3), leaf(3), $p)
    """,
    p=["1", "2", "3.5", "np.inf", "-np.inf"],
)

test_matrix_norms = agrees(
    """
    paddle.linalg.matrix_norm(leaf(2, 3, 4), $p)
    paddle.linalg.norm(leaf(3, 2, 4), $p, [2, 0], True)
    paddle.linalg.cond(leaf(2, 3, 3) + 4 * paddle.eye(3), $p)
    """,
    p=["'fro'", "'nuc'", "1", "-1", "2", "-2", "np.inf", "-np.inf"],
    tolerance=1e-4,
)

test_other_spellings_of_norms = agrees("""
    x = leaf(2, 3); x.norm(), x.norm("fro", 1), paddle.norm(input=x, ord=1, dim=0)
    x = floats(2, 3); x.norm(0), paddle.linalg.vector_norm(x, dim=[0, 1], dtype="float64")
    paddle.norm(floats(3), dtype="float64"), paddle.linalg.cond(floats(2, 0, 0))
    out = paddle.zeros([]); paddle.norm(floats(2, 3), out=out); out
    paddle.linalg.vector_norm(floats(2, 3, dtype="complex64"), 3, 1)
""")

test_pairwise_distances = agrees(
    """
    paddle.cdist(leaf(2, 3, 4), leaf(5, 4), 1.5), paddle.cdist(leaf(3, 4), leaf(2, 4))
    paddle.cdist(leaf(26, 2), leaf(3, 2) + 5)
    """,
    tolerance=1e-4,
)

test_bad_products_are_refused = refuses("""
    paddle.matmul(floats(2, 3), floats(4, 2))
    paddle.bmm(floats(2, 3, 4), floats(3, 4, 5))
    paddle.dot(floats(3), floats(4))
    paddle.mv(floats(2, 3), floats(3, 1))
    paddle.addmm(floats(2, 2), floats(2), floats(2, 2))
    paddle.inner(floats(2, 3), floats(2, 4))
    paddle.cross(floats(2, 4), floats(2, 4))
    paddle.linalg.multi_dot([floats(2, 2)])
    paddle.tensordot(floats(2, 3), floats(4, 2), 1)
    paddle.tensordot(floats(2, 3), floats(3, 2), -1)
""")

test_bad_equations_are_refused = refuses(
    "paddle.einsum($equation, floats(2, 3), floats(3, 4))",
    equation="'ij' 'i,jk' 'i1,1k' 'ij,jk->x' '...j,jk->k' 'ij,ik'",
)

test_bad_norms_are_refused = refuses("""
    paddle.linalg.vector_norm(floats(3), "fro")
    paddle.linalg.matrix_norm(floats(2, 3), 3)
    paddle.linalg.matrix_norm(floats(2, 3), 1, [0])
    paddle.linalg.cond(floats(3))
    paddle.cdist(floats(2, 3), floats(2, 4))
    paddle.cdist(floats(2, 3), floats(2, 3), -1)
    paddle.cdist(floats(2, 3), floats(2, 3), compute_mode="fast")
""")
