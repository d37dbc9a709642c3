"""Rewrite the list of the operands, attributes and results of the PIR ops that Oarlock writes.

    python tools/list_pir_signatures.py [NAME...]

It reads the C++ declarations that the installed Paddle ships, and asks it which dtypes each op has
a CPU kernel for. Names are added to those that are listed.
"""

import json
import re
import sys
from pathlib import Path

import paddle

TARGET = Path(__file__).parent.parent / "src/oarlock/formats/spelling/signatures.json"
HEADER = "include/paddle/fluid/pir/dialect/operator/ir/pd_op.h"
KINDS = {
    "bool": "bool", "int": "i32", "int64_t": "i64", "float": "f32", "double": "f64",
    "std::string": "str", "phi::DataType": "dtype", "phi::Place": "place", "phi::Scalar": "scalar",
}  # fmt: skip
# Ops that the header lacks, and attributes that are stored in another form than it declares.
BY_HAND = {
    "expand": ["x shape", {}, "out"],
    "fetch": ["x", {"name": ["str"], "col": ["i32"]}, "out"],
}
STORED_AS = {"full.shape": "intarray", "data.shape": "intarray"}
KERNELS = {"det": "determinant"}


def attribute(name: str, declaration: str) -> tuple[str, list[object]]:
    """An attribute's name, its kind, and its default if it has a plain one."""
    declared, _, default = declaration.partition("=")
    spelled, key = declared.removeprefix("const ").replace("&", "").rsplit(" ", 1)
    item = re.fullmatch(r"std::vector<(.*)>", spelled)
    kind = STORED_AS.get(f"{name}.{key}") or (f"{KINDS[item[1]]}[]" if item else KINDS[spelled])
    default = re.sub(r"(?<=[\d.])f$", "", default).replace("{", "[").replace("}", "]")
    try:
        return key, [kind, json.loads(default)] if kind != "place" else [kind]
    except ValueError:
        return key, [kind]


def signature(name: str, declaration: str) -> list[object]:
    operands = re.findall(r"(\w+)\(\) { return operand_source", declaration)
    results = re.findall(r"(\w+)\(\) { return result", declaration)
    for listed in re.findall(r"void Build\(.*?&argument, (.*)\);", declaration):
        parts = re.split(r", (?![^{]*})", listed)
        if sum(part.startswith("pir::Value") for part in parts) == len(operands):
            attributes = dict(attribute(name, part) for part in parts[len(operands) :])
            return [" ".join(operands), attributes, " ".join(results)]
    raise ValueError(f"{name} has no constructor that takes all its operands")


def signatures(names: set[str]) -> dict[str, list[object]]:
    declarations = (Path(paddle.__file__).parent / HEADER).read_text().split("\nclass ")
    by_name = {m[1]: each for each in declarations if (m := re.search(r'"pd_op\.(\w+)"', each))}
    kernels, listed = paddle.base.core._get_registered_phi_kernels("function"), {}
    for name in sorted(names):
        keys = kernels[KERNELS.get(name, name.removesuffix("_"))]
        dtypes = sorted({key[:-1].split()[-1] for key in keys if key.startswith("(CPU")})
        listed[name] = [*(BY_HAND.get(name) or signature(name, by_name[name])), " ".join(dtypes)]
    return listed


if __name__ == "__main__":
    listed = signatures({*json.loads(TARGET.read_text()), *sys.argv[1:]})
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in listed.items()]
    TARGET.write_text("{\n" + ",\n".join(lines) + "\n}\n")
