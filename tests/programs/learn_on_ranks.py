"""Checks that every rank of a job runs: each compares with one process on the whole batch."""

import copy
import sys
from pathlib import Path

import exchange_on_ranks
import numpy as np
import paddle
import paddle.distributed as dist
from exchange_on_ranks import EVERYONE, RANK, SIZE, error_of
from paddle import nn
from paddle.distributed import fleet
from paddle.distributed.fleet.utils import recompute
from paddle.distributed.fleet.utils.hybrid_parallel_util import fused_allreduce_gradients

FOLDER = Path(sys.argv[1])
TINY = {"comm_buffer_size": 1e-6, "last_comm_buffer_size": 1e-6}  # a bucket for each parameter


def batch(rank, step=0):
    return paddle.to_tensor(np.random.default_rng([rank, step]).normal(size=(2, 4)), "float32")


def close(got, wanted, tolerance=1e-5):
    got, wanted = (np.asarray(x.astype("float32")) for x in (got, wanted))
    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, strict=True)


def same_gradients(model, reference, tolerance=1e-5):
    for got, wanted in zip(model.parameters(), reference.parameters(), strict=True):
        assert (got.grad is None) == (wanted.grad is None)
        if got.grad is not None:
            assert got.grad.dtype == wanted.grad.dtype
            close(got.grad, wanted.grad, tolerance)


def learn_whole(reference, *steps, call=lambda layer, x, rank: layer(x)):
    for step in steps:
        for rank in EVERYONE:
            (call(reference, batch(rank, step), rank).mean() / SIZE).backward()


class Network(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.rare, self.never, self.last = (nn.Linear(4, 4) for _ in range(4))
        self.register_buffer("origin", paddle.to_tensor([RANK]))
        self.nothing = self.create_parameter([0, 3])

    def forward(self, x, rank=0):
        hidden = paddle.tanh(self.first(x))
        return self.last(self.rare(hidden) if rank == 1 else hidden)


def pair(**options):
    """A wrapped network, and a plain one with its weights."""
    model = paddle.DataParallel(Network(), **options)
    return model, copy.deepcopy(model._layers)


def check_unused_parameters():
    for options in ({}, TINY, TINY | {"find_unused_parameters": True}):
        model, reference = pair(**options)
        assert model.state_dict()["origin"].item() == 0
        model(batch(RANK), RANK).mean().backward()
        learn_whole(reference, 0, call=Network.__call__)
        same_gradients(model, reference)


def check_buckets_leave_during_the_pass():
    model = paddle.DataParallel(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)), **TINY)
    left = []

    def watch(layer, inputs, output):
        output.register_hook(lambda grad: left.append(len(model._averager._tasks)))

    early = nn.Identity()
    early.register_forward_post_hook(watch)
    x = batch(RANK)
    x.stop_gradient = False
    model(early(x + x)).mean().backward()
    assert left[0] >= 2


def check_accumulating():
    model, reference = pair(**TINY)
    with model.no_sync():
        model(batch(RANK, 0)).mean().backward()
    own = copy.deepcopy(reference)
    own(batch(RANK, 0)).mean().backward()
    same_gradients(model, own)
    for loss in [model(batch(RANK, step)).mean() for step in (1, 2)]:
        loss.backward()
    learn_whole(reference, 0, 1, 2)
    same_gradients(model, reference)

    for each in (model, reference):
        each.clear_gradients(set_to_zero=False)
    model._layers(batch(RANK)).mean().backward()
    fused_allreduce_gradients(model.parameters(), None)
    learn_whole(reference, 0)
    same_gradients(model, reference)


def check_freezing_and_disagreeing():
    model, reference = pair()
    model(batch(RANK)).mean().backward()
    learn_whole(reference, 0)
    for each in (model._layers, reference):
        each.first.weight.stop_gradient = True
    loss = model(batch(RANK, 1)).mean()
    loss.backward()
    learn_whole(reference, 1)
    same_gradients(model, reference)

    error = error_of(dist.barrier if RANK else model(batch(0)).mean().backward)
    assert "rank 0 is at the backward pass of a DataParallel" in error
    assert "the first broadcast" in error_of(paddle.DataParallel, nn.Linear(4, 1 + RANK))


class Tied(Network):
    def forward(self, x):
        return self.last(paddle.tanh(recompute(self.last, self.first(x))))


def check_passes_inside_a_pass():
    model = paddle.DataParallel(Tied(), find_unused_parameters=True, **TINY)
    reference = copy.deepcopy(model)
    model(batch(RANK)).mean().backward()
    learn_whole(reference, 0)
    same_gradients(model, reference)


def check_mixed_precision():
    model, reference = pair()
    for each in (model, reference):
        paddle.amp.decorate(each, level="O2", master_grad=True)
    with paddle.amp.auto_cast(level="O2"):
        model(batch(RANK), RANK).mean().backward()
        learn_whole(reference, 0, call=Network.__call__)
    same_gradients(model, reference, 4e-3)

    model, reference = pair()
    optimizer, scaler = paddle.optimizer.SGD(0.1, model.parameters()), paddle.amp.GradScaler()
    scaler.scale(model(batch(RANK)).mean() * (np.inf if RANK == 1 else 1)).backward()
    scaler.step(optimizer)
    close(model._layers.last.weight, reference.last.weight, 0)


def check_compiling():
    static = paddle.jit.to_static(full_graph=True)
    inside, outside, stepped = (paddle.DataParallel(nn.Linear(4, 4)) for _ in range(3))
    references = [copy.deepcopy(each._layers) for each in (inside, outside, stepped)]
    static(inside._layers)
    static(outside)
    whole_step = static(lambda x: stepped(x).mean().backward())
    for step in range(3):
        inside(batch(RANK, step)).mean().backward()
        outside(batch(RANK, step)).mean().backward()
        whole_step(batch(RANK, step))
    for model, reference in zip((inside, outside, stepped), references, strict=True):
        learn_whole(reference, 0, 1, 2)
        same_gradients(model, reference)


def check_sync_batch_norm():
    counts = [0, 1, *[3] * SIZE][:SIZE]
    own = slice(sum(counts[:RANK]), sum(counts[: RANK + 1]))
    values, seeds = np.random.default_rng(0).normal(9, 1, (2, sum(counts), 3, 2)).astype("float32")
    for layout, wrap in [("NCL", lambda x: x), ("NLC", paddle.jit.to_static(full_graph=True))]:
        plain = nn.BatchNorm1D(3 if layout == "NCL" else 2, data_format=layout)
        synced = wrap(nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(plain)))
        whole, part = (paddle.to_tensor(x, stop_gradient=False) for x in (values, values[own]))
        wanted, got = plain(whole), synced(part)
        wanted.backward(paddle.to_tensor(seeds - 9))
        got.backward(paddle.to_tensor(seeds[own] - 9))
        close(got, wanted[own])
        close(part.grad, whole.grad[own])
        dist.all_reduce(synced.weight.grad)
        close(synced.weight.grad, plain.weight.grad)
        synced(part[:0])
        close(synced._mean, plain._mean)
        close(synced._variance, plain._variance)


class Samples(paddle.io.Dataset):
    def __init__(self, count):
        self.x = np.random.default_rng(0).normal(size=(count, 4)).astype("float32")

    def __len__(self):
        return len(self.x)

    def __getitem__(self, at):
        return self.x[at], np.array([at % 4])


def check_model():
    network, data = nn.Linear(4, 4), Samples(4 * SIZE)
    reference = copy.deepcopy(paddle.DataParallel(network)._layers)
    model = paddle.Model(network)
    loss = nn.CrossEntropyLoss()
    model.prepare(paddle.optimizer.SGD(0.5, network.parameters()), loss, paddle.metric.Accuracy())
    model.fit(data, batch_size=2, shuffle=False, save_dir=str(FOLDER / str(RANK)))
    optimizer = paddle.optimizer.SGD(0.5, reference.parameters())
    for x, labels in paddle.io.DataLoader(data, batch_size=2 * SIZE):
        loss(reference(x), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
    close(network.weight, reference.weight)
    assert (FOLDER / str(RANK)).exists() == (RANK == 0)

    uneven = Samples(2 * SIZE + 1)
    scores = reference(paddle.to_tensor(uneven.x))
    labels = paddle.arange(len(uneven)) % 4
    measures = model.evaluate(uneven, batch_size=2)
    assert measures["acc"] == (scores.numpy().argmax(1) == labels.numpy()).mean()
    close(np.float32(measures["loss"][0]), loss(scores[-1:], labels[-1:]))
    close(model.predict(uneven, batch_size=2, stack_outputs=True, verbose=0)[0], scores)


def check_fleet():
    strategy = fleet.DistributedStrategy()
    strategy.hybrid_configs = {"dp_degree": SIZE}
    strategy.sync_batch_norm = True
    fleet.init(is_collective=True, strategy=strategy)
    model = fleet.distributed_model(nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1D(4)))
    assert type(model._layers[1]) is nn.SyncBatchNorm
    layout = fleet.get_hybrid_communicate_group()
    assert (fleet.worker_index(), fleet.worker_num(), fleet.local_rank()) == (RANK, SIZE, RANK)
    assert layout.get_data_parallel_group().nranks == layout.get_data_parallel_world_size() == SIZE
    assert (layout.get_data_parallel_rank(), layout.get_model_parallel_rank()) == (RANK, 0)
    shards = fleet.util.all_gather(fleet.util.get_file_shard(list("abcd")))
    assert sum(shards, []) == list("abcd") and len(shards[0]) == -(-4 // SIZE)
    fleet.barrier_worker()


def check_static_fleet():
    paddle.enable_static()
    fleet.init(is_collective=True)
    layer = nn.Linear(4, 4, nn.initializer.Constant(RANK + 1.0))
    loss = layer(paddle.static.data("x", [None, 4])).mean()
    fleet.distributed_optimizer(paddle.optimizer.SGD(1.0)).minimize(loss)
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    rows = np.random.default_rng(0).normal(size=(SIZE, 2, 4)).astype("float32")
    executor.run(feed={"x": rows[RANK]}, fetch_list=[loss])
    weight = np.array(paddle.static.global_scope().find_var(layer.weight.name).get_tensor())
    paddle.disable_static()
    close(weight, np.tile(1 - rows.mean((0, 1))[:, None] / 4, 4))


if __name__ == "__main__":
    exchange_on_ranks.main()
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
    print(f"rank {RANK} of {SIZE} learnt")
