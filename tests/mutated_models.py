"""Damages a model at random, and loads and runs each mutant. It is a process of its own, so that
a crash or a huge allocation fails one test: `python mutated_models.py PROGRAM COUNT SEED`.

The inputs are in `feed.npz` beside the program. The last line of output is a tally in JSON.
"""

import collections
import json
import random
import resource
import struct
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from protobuf_programs import field, varint

from oarlock import paddle
from oarlock.formats.exported import walk
from oarlock.formats.legacy.wire import Wire
from oarlock.formats.model_files import locate
from oarlock.paddle._translation.running import Runner

NUMBERS = 0, 1, 2, 3, 5, 9, -1, -2, -7, 33, 10**5, 10**9, 2**31 - 1, -(2**31), 2**40, 2**63 - 1
FLOATS = 0.0, -1.0, 0.5, 1e-30, 1e4, 1e9, 1e30, float("inf"), float("nan")
WORDS = "", "NHWC", "SAME", "max", "../x", "\x1b[2J", "relu", "1.relu", "int64", "0.t_i32"
# Which fields of each message are messages themselves.
NESTED = {
    "program": {1: "block"},
    "block": {3: "variable", 4: "op"},
    "variable": {2: "type"},
    "type": {3: "dense"},
    "dense": {1: "tensor"},
    "op": {1: "slot", 2: "slot", 4: "attribute"},
    "attribute": {20: "scalar"},
}


def with_bytes_damaged(data, draw):
    at, length = draw.randrange(len(data)), draw.choice([1, 2, 4, 8, 64])
    filler = draw.choice([draw.randbytes(length), b"\xff" * length, bytes(length)])
    return draw.choice(
        [
            data[:at],
            data[:at] + data[at + length :],
            data[:at] + filler + data[at:],
            data[:at] + filler + data[at + length :],
        ]
    )


def places(tree):
    """Each (container, key) in nested lists and dicts."""
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], list | dict):
            yield from places(tree[key])


def with_json_damaged(data, draw):
    tree = json.loads(data)
    every = list(places(tree))
    if draw.random() < 0.7:
        kind = draw.choice([int, int, int, float, str])
        holder, key = draw.choice([p for p in every if type(p[0][p[1]]) is kind] or every)
        holder[key] = draw.choice({int: NUMBERS, float: FLOATS, str: WORDS}[kind])
    else:
        (holder, key), (other, other_key) = draw.sample(every, 2)
        if draw.random() < 0.4:
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(draw.choice([other[other_key], None, [], {}])))
    return json.dumps(tree).encode()


def decoded(message, name):
    """A list of [number, value], where a nested message is such a list again."""
    kinds = dict.fromkeys(range(1, 22), "bytes") | dict.fromkeys(INTEGERS.get(name, ()), "integer")
    kinds |= {"attribute": {4: "float", 7: "float", 16: "double", 19: "double"}}.get(name, {})
    kinds |= {4: "double"} if name == "scalar" else {}
    inner = NESTED.get(name, {})
    return [
        [number, decoded(value, inner[number]) if number in inner else value, kinds[number]]
        for number, values in Wire().fields(message, kinds).items()
        for value in values
        if not (isinstance(value, bytes) and value[2:5] == b"op_")
    ]


INTEGERS = {
    "block": (1, 2, 5),
    "variable": (3, 4, 5, 6),
    "type": (1,),
    "dense": (2,),
    "tensor": (1, 2),
    "op": (5,),
    "attribute": (2, 3, 6, 10, 11, 12, 13, 14, 15),
    "scalar": (1, 2, 3),
}


def encoded(fields):
    return b"".join(
        varint(number << 3 | 1) + struct.pack("<d", value)
        if kind == "double"
        else field(number, encoded(value) if isinstance(value, list) else value)
        for number, value, kind in fields
    )


def fields_in(fields):
    for each in fields:
        yield fields, each
        if isinstance(each[1], list):
            yield from fields_in(each[1])


def with_protobuf_damaged(data, draw):
    tree = decoded(data, "program")
    every = list(fields_in(tree))
    if draw.random() < 0.8:
        kind = draw.choice([int, int, int, float, bytes])
        alike = [each for _, each in every if type(each[1]) is kind]
        names = [*WORDS, *[each[1] for each in alike]]
        for each in draw.sample(alike, min(len(alike), 1)):
            each[1] = draw.choice({int: NUMBERS, float: FLOATS, bytes: names}[kind])
    else:
        holder, each = draw.choice(every)
        holder.remove(each)
        for _ in range(draw.randrange(3)):
            holder.insert(draw.randrange(len(holder) + 1), each)
    return encoded(tree)


def outcome(path, feed):
    stage = "refused at load"
    try:
        runner = Runner.of(locate(path))
        stage, arrays = "refused at run", list(feed.values())
        inputs = [paddle.to_tensor(feed.get(name, arrays[0])) for name, _ in runner.model.inputs]
        with paddle.no_grad():
            if any(node.op == "while" for node in walk(runner.model.nodes)):
                runner.graph_for(inputs)  # a sound program may loop for ever
            else:
                runner(inputs)
    except Exception as error:
        is_clear = isinstance(error, ValueError) and str(path.parent) in str(error)
        if is_clear and not isinstance(error.__cause__, MemoryError):
            return stage
        return f"{type(error).__name__}: {error}"[:300]
    return "ran"


def mutant(program, parameters, is_json, draw):
    roll = draw.random()
    if roll < 0.1 and parameters:
        return program, with_bytes_damaged(parameters[:48], draw) + parameters[48:]
    if roll < 0.2:
        return with_bytes_damaged(program, draw), parameters
    return (with_json_damaged if is_json else with_protobuf_damaged)(program, draw), parameters


def peak_mebibytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main(original, count, seed):
    resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))
    warnings.simplefilter("ignore")
    feed = dict(np.load(original.with_name("feed.npz")))
    files = original.read_bytes(), original.with_suffix(".pdiparams").read_bytes()
    assert outcome(original, feed) == "ran"
    tally, before = collections.Counter(), peak_mebibytes()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, original.name)
        for number in range(seed, seed + count):
            print(f"mutant {number}", flush=True)
            program, parameters = mutant(*files, path.suffix == ".json", random.Random(number))
            path.write_bytes(program)
            path.with_suffix(".pdiparams").write_bytes(parameters)
            tally[outcome(path, feed)] += 1
    print(json.dumps({"outcomes": tally, "growth": peak_mebibytes() - before}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
