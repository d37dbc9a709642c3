"""Checks of the collectives against NumPy, which every rank of a job runs."""

import datetime
import functools
import time
import warnings

import ml_dtypes
import numpy as np
import paddle
import paddle.distributed as dist
from paddle.distributed import ReduceOp, stream

RANK, SIZE = dist.get_rank(), dist.get_world_size()
EVERYONE, NEXT, PREVIOUS = range(SIZE), (RANK + 1) % SIZE, (RANK - 1) % SIZE
DTYPES = (
    *(np.bool_, np.uint8, np.int8, np.int16, np.int32, np.int64, np.float16, np.float32),
    *(np.float64, np.complex64, np.complex128, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn),
)
KINDS = [(dtype, (2, 3)) for dtype in DTYPES] + [(np.float32, ()), (np.int64, (0, 2))]


def values(rank, dtype=np.float32, shape=(2, 3)):
    drawn = np.random.default_rng(rank).integers(0, 3, (2, *shape))
    return np.asarray(drawn[0] + 1j * drawn[1] if dtype in DTYPES[9:11] else drawn[0]).astype(dtype)


def tensor(*recipe):
    return paddle.to_tensor(values(*recipe))


def same(got, wanted):
    got = paddle.stack(got) if isinstance(got, list) else got
    wanted = np.asarray(wanted)
    assert (got.dtype, got.shape) == (paddle.to_tensor(wanted).dtype, list(wanted.shape))
    assert got.numpy().tobytes() == wanted.tobytes(), (got, wanted)


def error_of(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    raise AssertionError(f"{call} did not raise")


def check_reductions():
    rules = {ReduceOp.SUM: np.add, ReduceOp.PROD: np.multiply}
    ordered = {ReduceOp.MAX: np.maximum, ReduceOp.MIN: np.minimum}
    for kind in KINDS:
        for op, rule in (rules if kind[0] in DTYPES[9:11] else rules | ordered).items():
            wanted = functools.reduce(rule, [values(at, *kind) for at in EVERYONE])
            x, y, part = (tensor(RANK, *kind) for _ in range(3))
            dist.all_reduce(x, op)
            same(x, wanted)
        dist.reduce_scatter(part, [y] * SIZE, op)
        dist.reduce(y, SIZE - 1, op)
        same(part, wanted)
        same(y, wanted if RANK == SIZE - 1 else values(RANK, *kind))


def check_means_and_extremes():
    floats, integers = paddle.to_tensor([RANK + 0.0]), paddle.to_tensor([-RANK * RANK])
    large = paddle.to_tensor(np.float16([60000]))
    for x in (floats, integers, large):
        dist.all_reduce(x, ReduceOp.AVG)
    assert (floats.item(), large.item()) == ((SIZE - 1) / 2, 60000)
    assert integers.item() == int(-sum(at * at for at in EVERYONE) / SIZE)
    x = paddle.to_tensor([np.nan if at == RANK else 0.0 for at in EVERYONE])
    dist.all_reduce(x, ReduceOp.MAX)
    assert np.isnan(x.numpy()).all()


def check_movements():
    for kind in KINDS:
        every = [values(at, *kind) for at in EVERYONE]
        x, gathered, at_last, swapped = tensor(RANK, *kind), [], [], []
        dist.all_gather(gathered, x)
        same(gathered, every)
        dist.gather(x, at_last, SIZE - 1)
        same(at_last, every) if RANK == SIZE - 1 else same(x, every[RANK])
        dist.alltoall(swapped, [tensor(RANK * SIZE + at, *kind) for at in EVERYONE])
        same(swapped, [values(at * SIZE + RANK, *kind) for at in EVERYONE])
        dist.broadcast(x, SIZE - 1)
        same(x, every[-1])
        dist.scatter(x, gathered if RANK == 0 else None)
        same(x, every[RANK])


def check_whole_tensors_and_views():
    joined = paddle.zeros([2 * SIZE, 3])
    stream.all_gather(joined, tensor(RANK))
    same(joined, np.concatenate([values(at) for at in EVERYONE]))
    part = paddle.zeros([3, 2]).T
    stream.scatter(part, joined, use_calc_stream=True)
    same(part, values(RANK))
    stream.reduce_scatter(part, joined)
    same(part, values(RANK) * SIZE)
    stream.alltoall(joined, joined)
    same(joined, np.tile(values(RANK), (SIZE, 1)))

    whole = paddle.ones([2, 2])
    dist.all_reduce(whole[:, 1])
    assert whole.tolist() == [[1, SIZE]] * 2

    out = paddle.zeros([RANK * SIZE], "int64")
    sent = paddle.full([sum(EVERYONE)], RANK, "int64")
    dist.alltoall_single(out, sent, list(EVERYONE), [RANK] * SIZE)
    assert out.tolist() == np.repeat(EVERYONE, RANK).tolist()


def check_objects():
    gathered, shared, own = ["kept"], [RANK, None], [None, None]
    dist.all_gather_object(gathered, {"rank": "x" * RANK})
    assert gathered == ["kept", *({"rank": "x" * at} for at in EVERYONE)]
    dist.broadcast_object_list(shared, SIZE - 1)
    dist.scatter_object_list(own, [[at] for at in EVERYONE] if RANK == 0 else None)
    assert (shared, own) == ([SIZE - 1, None], [[RANK]])
    assert dist.fleet.util.all_reduce([RANK, 1]).tolist() == [sum(EVERYONE), SIZE]


def check_graphs():
    @paddle.jit.to_static(full_graph=True)
    def compiled(x):
        doubled, parts = x + x, []
        dist.all_reduce(doubled)
        dist.barrier()
        dist.all_gather(parts, x)
        return doubled + parts[-1]

    for step in range(2):
        total = sum(values(at + step) for at in EVERYONE)
        same(compiled(tensor(RANK + step)), 2 * total + values(SIZE - 1 + step))
    assert compiled.get_traced_count() == 1


def check_bad_arguments():
    x = paddle.ones([3])
    for wanted, call in {
        "`op` must be a member of ReduceOp": lambda: dist.all_reduce(x, 7),
        "needs real values": lambda: dist.all_reduce(tensor(0, np.complex64), ReduceOp.MAX),
        "`src` must be one of the ranks": lambda: dist.broadcast(x, SIZE),
        "`dst` must be another rank": lambda: dist.send(x, RANK),
        "`tensor` must be a Tensor": lambda: dist.all_reduce([1.0]),
        "must hold a tensor for each of": lambda: dist.all_gather([x] * (SIZE + 1), x),
        "must hold 3 values of float32": lambda: dist.reduce_scatter(x, [x[:2]] * SIZE),
        "must cut the 3 rows": lambda: dist.alltoall_single(x, x, [4] * SIZE),
        "two tensors, or two lists": lambda: dist.alltoall([], x),
        "needs `sync_op`": lambda: stream.all_reduce(x, sync_op=False, use_calc_stream=True),
        "`group` must come from new_group": lambda: dist.barrier(0),
        "must list distinct ranks": lambda: dist.new_group([0, SIZE]),
        "must be a timedelta": lambda: dist.new_group(timeout=3),
        "`object_list` must be a list": lambda: dist.all_gather_object(None, 1),
        "an object for each of": lambda: dist.scatter_object_list([], [], RANK),
        "one or more items": lambda: dist.send_object_list([]),
        "not both": lambda: dist.recv_object_list([0], 0, None, 0),
        "must be isend or irecv": lambda: dist.P2POp(dist.send, x, 0),
        "must be a list of P2POp": lambda: dist.batch_isend_irecv([x]),
    }.items():
        assert wanted in error_of(call), error_of(call)


ALONE_TOO = [check for name, check in list(globals().items()) if name.startswith("check_")]


def check_messages():
    for kind in [*KINDS, (np.float32, (300, 300))]:
        room = tensor(RANK, *kind)
        sending = dist.P2POp(dist.isend, tensor(RANK, *kind), NEXT)
        for task in dist.batch_isend_irecv([dist.P2POp(dist.irecv, room, PREVIOUS), sending]):
            task.wait()
        same(room, values(PREVIOUS, *kind))
    objects = [None, None]
    if RANK == 0:
        dist.send(tensor(0), 1)
        dist.send(tensor(7), 1)
        dist.send_object_list(["a", tensor(7)], dst_in_group=1)
    elif RANK == 1:
        error = error_of(dist.recv, paddle.zeros([5]))
        assert "rank 0 sends 6 values of float32, but rank 1 expects 5 values" in error
        dist.recv(room := tensor(1))
        dist.recv_object_list(objects, 0)
        same([room, objects[1]], [values(7)] * 2)


def check_tasks_finish_in_order_while_nobody_waits():
    x, parts = paddle.ones([100_000]), []
    tasks = [dist.all_reduce(x, sync_op=False), dist.all_gather(parts, x, sync_op=False)]
    while parts[-1].numpy()[-1] == 0:
        time.sleep(0.005)
    dist.wait(x)
    assert all(task.is_completed() and not task.is_sync() for task in tasks)
    assert (np.array([each.numpy() for each in parts]) == SIZE).all()


def check_groups():
    ends, last = dist.new_group([SIZE - 1, 0]), dist.new_group([SIZE - 1])
    x, is_inside = paddle.to_tensor([RANK + 1.0]), RANK in (0, SIZE - 1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        dist.all_reduce(x, group=ends)
    assert (x.item(), len(caught)) == ((SIZE + 1, 0) if is_inside else (RANK + 1, 1))
    assert dist.get_group(ends.id) is ends and ends.is_member() == is_inside
    assert (last.rank, last.nranks, dist.get_world_size(ends)) == (-1, 1, 2 if is_inside else -1)
    if is_inside:
        dist.broadcast(x := tensor(RANK), SIZE - 1, ends)
        same(x, values(SIZE - 1))
        assert ends.get_global_rank(dist.get_rank(ends)) == RANK
        assert (ends.get_group_rank(SIZE - 1), dist.get_backend(ends)) == (1, "MPI")
    else:
        with warnings.catch_warnings(action="ignore"):
            for name in ("reduce", "reduce_scatter", "broadcast", "gather", "scatter", "alltoall"):
                assert getattr(dist, name)(x, 0, group=ends) is None
            assert dist.send(x, 0, ends) is dist.recv(x, 0, ends) is None
        assert "only the members" in error_of(dist.all_gather, [], x, ends)
    dist.destroy_process_group(ends)
    assert "destroyed already" in error_of(dist.destroy_process_group, ends)


def check_disagreements_raise_on_every_rank():
    x, is_odd = paddle.ones([2]), RANK == 1
    error = error_of(dist.all_reduce, paddle.ones([3]) if is_odd else x)
    assert "paddle.distributed.all_reduce: all ranks must make the same call" in error
    assert "rank 1 is at all_reduce (sum) of float32[3]" in error
    assert "rank 1 is at barrier" in error_of(dist.barrier if is_odd else lambda: dist.reduce(x, 0))
    error = error_of(dist.scatter, paddle.ones([3]) if is_odd else x, [x] * SIZE)
    assert "rank 0 sends 2 values of float32, but rank 1 expects 3" in error
    dist.broadcast(x, RANK, sync_op=False)
    assert "rank 1 is at broadcast from rank 1" in error_of(dist.wait, x)
    dist.all_reduce(x)
    assert x.tolist() == [SIZE, SIZE]


def check_timeout():
    x = paddle.zeros([1])
    if RANK == 0:
        task = dist.irecv(x, 1)
        error = error_of(task.wait, datetime.timedelta(milliseconds=20))
        assert error.startswith("TimeoutError") and "for rank 1" in error
    dist.barrier()
    if RANK == 0:
        task.synchronize()
        assert x.item() == 1
    elif RANK == 1:
        dist.send(paddle.ones([1]), 0)


def check_joining_again():
    dist.destroy_process_group()
    assert "call init_parallel_env" in error_of(dist.barrier)
    assert dist.init_parallel_env().ranks == list(EVERYONE)
    dist.barrier()


def main():
    dist.init_parallel_env()
    checks = [check for name, check in globals().items() if name.startswith("check_")]
    for check in checks if SIZE > 1 else ALONE_TOO:
        check()
    print(f"rank {RANK} of {SIZE} exchanged")


if __name__ == "__main__":
    main()
