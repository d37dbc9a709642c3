"""Solvers, factorizations and spectra, compared with real Paddle forward and backward."""

from against_paddle import agrees, refuses

SETUP = """
L = paddle.linalg
wide = lambda *shape: leaf(*shape, dtype="float64")
a = wide(2, 3, 3) + 4 * paddle.eye(3, dtype="float64")  # invertible
positive = paddle.matmul(a, a, transpose_y=True)
"""

test_functions_of_square_matrices = agrees(
    """
    L.det(a), L.slogdet(-a), L.inv(a), a.inverse()
    L.det(floats(2, 2, dtype="complex128")), L.slogdet(floats(2, 2, dtype="complex128"))
    [L.matrix_power(a, n) for n in (-3, 0, 1, 6)]
    L.matrix_exp(a.detach() / 4), L.matrix_exp(T(0.5))
""",
    setup=SETUP,
)

test_linear_systems = agrees(
    """
    L.solve(a, wide(3, 4)), L.solve(a, wide(2, 3)), L.solve(a[0], wide(3))
    L.solve(a, wide(2, 4, 3), left=False)
    L.triangular_solve(a, wide(3, 2)), L.triangular_solve(a, wide(2, 3, 1), False, True)
    L.triangular_solve(a.detach(), wide(3, 2), unitriangular=True)
    L.cholesky_solve(wide(3, 2), a.tril()), L.cholesky_solve(wide(2, 3, 1), a.triu(), True)
    L.cholesky_inverse(a[0].tril()), L.cholesky_inverse(a[1].triu(), upper=True)
    [L.lu_solve(wide(2, 3, 2).detach(), *L.lu(a.detach().flip(1)), how) for how in "NT"]
    L.pinv(wide(2, 3, 4)), L.pinv(wide(4, 3), 0.5), L.pinv(positive[0], hermitian=True)
""",
    setup=SETUP,
)

test_least_squares = agrees(
    """
    paddle.linalg.lstsq(floats(2, 5, 3), floats(2, 5, 2), driver=$driver)
    paddle.linalg.lstsq(floats(2, 4), floats(2, 3), 1e-5, $driver)
    """,
    driver="None 'gels' 'gelsd' 'gelss'",
    tolerance=1e-4,
)

test_factorizations = agrees(
    """
    L.cholesky(positive), L.cholesky(positive, upper=True)
    L.lu(floats(2, 3, 3), get_infos=True), L.lu(wide(4, 3))[0], L.lu(wide(2, 4))[0]
    L.lu_unpack(*L.lu(floats(2, 4, 3))), L.lu_unpack(*L.lu(floats(2, 3)))
    L.qr(wide(2, 4, 3)), L.qr(wide(2, 3)), L.qr(floats(4, 2), "complete"), L.qr(floats(3, 2), "r")
    L.householder_product(floats(2, 4, 3), floats(2, 2))
    L.ormqr(floats(3, 3), floats(3), floats(3, 2))
    L.ormqr(floats(3, 3), floats(3), floats(2, 3), False, True)
""",
    setup=SETUP,
)

test_spectra = agrees(
    """
    values, vectors = L.eigh(positive[0], "U"); values, vectors**2, L.eigvalsh(positive[1])
    values, vectors = L.eig(a[0]); values, vectors.abs(), L.eigvals(a.detach())
    u, s, vh = L.svd(wide(2, 4, 3)); u**2, s, vh**2, L.svdvals(wide(2, 3))
    [each.shape for each in L.svd(wide(4, 2), full_matrices=True)]
    L.svd_lowrank(floats(5, 3), M=floats(5, 3))[1], L.pca_lowrank(floats(5, 3), 3)[1]
""",
    setup=SETUP,
)

test_matrix_rank = agrees(
    "x = paddle.diag(T([4.0, 2, 0.5, 0])); paddle.linalg.matrix_rank(x, $options)",
    options=["", "1.0", "T([0.1, 3.0])", "hermitian=True", "atol=1.0", "atol=0.1, rtol=T(0.6)"],
)

test_covariances = agrees("""
    x = leaf(3, 5); paddle.linalg.cov(x), x.cov(False, False), paddle.linalg.cov(leaf(4))
    paddle.linalg.cov(leaf(2, 4), fweights=T([1, 2, 0, 3]), aweights=T([0.5, 1, 2, 1]))
    paddle.linalg.corrcoef(floats(3, 5)), floats(5, 2).corrcoef(False), floats(4).corrcoef()
""")

test_empty_matrices = agrees(
    "paddle.linalg.$f(floats(0, 3, 3))",
    f="det inv cholesky lu qr svd svdvals eig eigh eigvals eigvalsh pinv matrix_rank",
)

test_bad_matrices_are_refused = refuses("paddle.linalg.$f(floats(2, 3))", f="det inv cholesky eigh")

test_bad_arguments_are_refused = refuses("""
    paddle.linalg.inv(paddle.zeros([2, 2]))
    paddle.linalg.cholesky(-paddle.eye(2))
    paddle.linalg.qr(floats(2, 2), "thin")
    paddle.linalg.matrix_exp(ints(2, 2))
    paddle.linalg.matrix_rank(floats(2, 2), 0.1, atol=0.1)
    paddle.linalg.cholesky_inverse(floats(2, 2, 2))
    paddle.linalg.lstsq(floats(3, 2), floats(3, 1), driver="best")
    paddle.linalg.lstsq(ints(3, 2), ints(3, 1))
    paddle.linalg.householder_product(floats(2, 3), floats(2))
    paddle.linalg.ormqr(floats(3, 3), floats(3), floats(2, 2))
    paddle.linalg.svd_lowrank(floats(3, 2), 3)
    paddle.linalg.pca_lowrank(floats(3, 2), niter=-1)
    paddle.linalg.cov(floats(2, 2, 2))
    paddle.linalg.cov(floats(2, 2), fweights=T([1, -1]))
    paddle.linalg.cov(floats(2, 2), fweights=T([1, 1.5]))
""")
