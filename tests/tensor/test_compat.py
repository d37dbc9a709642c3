"""`paddle.compat`: torch's versions of some functions, and `import torch` itself."""

import builtins

import pytest
from against_paddle import agrees, refuses

from oarlock import paddle

test_extremes_agree_with_paddle = agrees(
    """
    paddle.compat.$f(leaf(2, 3))
    paddle.compat.$f(leaf(2, 3), -1)
    paddle.compat.$f(ints(2, 3), dim=0, keepdim=True).indices
    paddle.compat.$f(leaf(2, 3), leaf(3))
    paddle.compat.$f(floats(2), other=floats(2))
    paddle.compat.$f(floats(), 0)
    out = floats(1), ints(1); paddle.compat.$f(floats(2, 3), 1, out=out); out
    """,
    f="max min",
)

test_medians_agree_with_paddle = agrees(
    """
    paddle.compat.$f(floats(2, 4))
    paddle.compat.$f(leaf(2, 4), 1, True).values
    tuple(paddle.compat.$f(T([[np.nan, 1, 2], [np.nan] * 3]), 1))
    out = floats(); paddle.compat.$f(floats(4), out=out); out
    """,
    f="median nanmedian",
)

test_other_functions_agree_with_paddle = agrees("""
    paddle.compat.equal(T([1, 2]), T([1.0, 2.0])), paddle.compat.equal(T([1]), T([1, 1]))
    paddle.compat.equal(T([1], "int8"), T([257])), paddle.compat.equal(T([True]), T([1]))
    paddle.compat.equal(floats(2), floats(2)), paddle.compat.equal(floats(0), floats(0))
    paddle.compat.slogdet(floats(2, 3, 3, dtype="complex64"))
    paddle.compat.slogdet(leaf(3, 3)).logabsdet
    paddle.compat.sort(leaf(2, 3), 0, True).values
    out = floats(1), ints(1); paddle.compat.sort(floats(3), out=out); out
    paddle.compat.split(leaf(5, 2), 2), paddle.compat.split(floats(0, 3), 2)
    paddle.functional.split(leaf(2, 4), [1, 0, 3], -1)
    paddle.compat.unique(ints(9), True, True, True)
""")

test_bad_calls_raise_paddles_classes = refuses("""
    paddle.compat.max(x=floats(2))
    paddle.compat.max([1])
    paddle.compat.max(floats(2), keepdim=True)
    paddle.compat.max(floats(2), floats(2), True)
    paddle.compat.max(floats(2), 0, out=floats(1))
    paddle.compat.min(floats(2), other=1)
    paddle.compat.sort(floats(2), axis=0)
    paddle.compat.split(floats(2), 0)
    paddle.compat.split(floats(2), [-1, 1])
    paddle.compat.split(floats(2), 1, 1)
    paddle.enable_compat(backend="jax")
""")


@pytest.fixture
def imports(monkeypatch):
    """Run import statements in a module of a given name, with a stand-in for the real torch."""
    real = builtins.__import__
    monkeypatch.setattr(
        builtins, "__import__", lambda name, *rest: "real" if name == "torch" else real(name, *rest)
    )

    def run(module, source="import torch"):
        names = {"__name__": module}
        exec(source, names)
        return names

    return run


def test_import_torch_gives_paddle_with_compat_first(imports):
    paddle.enable_compat()
    names = imports("app", "import torch, torch.nn.functional as F; from torch.linalg import inv")
    paddle.disable_compat()

    assert names["torch"].sin is paddle.sin and names["torch"].sort is paddle.compat.sort
    assert names["F"].relu is paddle.nn.functional.relu and names["inv"] is paddle.linalg.inv
    assert names["torch"].tensor([1]).tolist() == [1]
    assert imports("app")["torch"] == "real"


def test_only_modules_in_scope_and_not_blocked_are_redirected(imports):
    paddle.enable_compat(scope="app", blocked_modules=["app.real"])
    found = [imports(name)["torch"] == "real" for name in ("app.net", "app.real.net", "apple")]
    paddle.disable_compat()

    assert found == [False, True, True]
    with pytest.warns(UserWarning, match="not redirected"):
        paddle.disable_compat()
