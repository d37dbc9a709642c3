"""Paddle's inner modules give Oarlock's names, and the areas that Oarlock lacks say so."""

import importlib.util
import json

import pytest
from processes import OARLOCK_RUN, output_of, output_on_paddle

from oarlock import paddle

# For each file of these packages, the public functions and classes that it defines.
DEFINITIONS = """if True:
    import json, sys, paddle
    packages = ("nn", "nn.functional", "nn.initializer", "nn.utils", "optimizer", "optimizer.lr",
                "io", "amp", "autograd", "metric", "linalg", "distribution", "utils", "device")
    modules = [paddle, *(sys.modules[f"paddle.{each}"] for each in packages)]
    rows = [(module.__name__, name, getattr(getattr(module, name), "__module__", None) or "")
            for module in modules for name in module.__all__ if name in vars(module)]
    print(json.dumps([(package, name, file) for package, name, file in rows
                      if file.startswith("paddle.") and "libpaddle" not in file
                      and getattr(sys.modules[file], name, None)
                      is getattr(sys.modules[package], name)]))
"""


def module(path):
    return importlib.import_module(f"oarlock.{path}")


def test_public_names_are_also_in_the_files_where_paddle_defines_them():
    rows = json.loads(output_on_paddle("-c", DEFINITIONS))
    present = [
        (file, name)
        for package, name, file in rows
        if importlib.util.find_spec(f"oarlock.{package}") and hasattr(module(package), name)
    ]

    assert len(present) > 800
    assert [(file, name) for file, name in present if not hasattr(module(file), name)] == []


def test_programs_import_from_inner_paths_in_every_spelling():
    source = """if True:
        from paddle.base.param_attr import ParamAttr
        from paddle.io.dataloader.collate import default_collate_fn
        from paddle.nn.layer.common import Dropout
        from paddle.framework import core, in_pir_mode
        from paddle.optimizer import adamw
        from paddle.tensor.math import *
        import paddle.framework.io as io
        import paddle
        print(ParamAttr is paddle.ParamAttr, Dropout is paddle.nn.Dropout, add is paddle.add,
              adamw.AdamW is paddle.optimizer.AdamW, io.load is paddle.load,
              paddle.nn.initializer.constant.Constant is paddle.nn.initializer.Constant,
              default_collate_fn([1, 2]).tolist(), "matmul" in globals())
    """
    assert output_of(*OARLOCK_RUN, "-", stdin=source) == "True " * 6 + "[1, 2] False"


def test_importing_a_file_leaves_the_function_of_its_name_in_place():
    source = """if True:
        from paddle.nn.utils.clip_grad_norm_ import clip_grad_norm_
        from paddle.tensor.einsum import einsum
        from paddle.batch import batch
        import paddle
        print(paddle.nn.utils.clip_grad_norm_ is clip_grad_norm_, paddle.tensor.einsum is einsum,
              paddle.batch is batch, paddle.tensor([1]).tolist())
    """
    assert output_of(*OARLOCK_RUN, "-", stdin=source) == "True True True [1]"


def test_inner_module_tells_a_gap_from_a_typo():
    with pytest.raises(AttributeError, match="does not implement it yet"):
        paddle.base.core.IPUPlace  # noqa: B018
    with pytest.raises(AttributeError, match="has no attribute 'Linear'"):
        paddle.base.param_attr.Linear  # noqa: B018


@pytest.mark.parametrize(
    "path",
    [
        *("sparse", "geometric", "audio", "text", "onnx", "quantization", "nn.quant"),
        *("incubate.autograd", "incubate.optimizer", "incubate.asp", "incubate.nn.layer"),
    ],
)
def test_area_that_comes_later_says_so(path):
    message = rf"has `paddle\.{path}`, but Oarlock does not implement it yet"
    package, _, last = f"paddle.{path}".rpartition(".")

    with pytest.raises(ModuleNotFoundError, match=message):
        module(f"paddle.{path}")
    with pytest.raises(AttributeError, match=message):
        getattr(module(package), last)
