"""`paddle.distributed` in a process that is on its own."""

import functools
import importlib

import pytest

from oarlock import paddle
from oarlock.paddle import distributed as dist
from oarlock.paddle.distributed import fleet


def test_training_code_for_many_ranks_runs_on_one(tmp_path):
    layer = paddle.nn.Linear(2, 1)
    with pytest.warns(UserWarning, match="this is the only process"):
        assert dist.init_parallel_env() is None
        model = fleet.init(is_collective=True).distributed_model(layer)
    optimizer = paddle.optimizer.SGD(1.0, model.parameters())

    with model.no_sync():
        model.scale_loss(model(paddle.ones([3, 2])).sum()).backward()
    fleet.distributed_optimizer(optimizer).step()
    paddle.jit.save(model, str(tmp_path / "m"), [paddle.static.InputSpec([None, 2])])

    assert layer.bias.tolist() == [-3.0] and not dist.is_initialized()
    assert list(model.state_dict()) == ["weight", "bias"]
    assert paddle.jit.load(str(tmp_path / "m"))(paddle.zeros([1, 2])).tolist() == [[-3.0]]
    assert fleet.is_first_worker() and fleet.is_worker() and not fleet.is_server()
    assert (fleet.worker_endpoints(), fleet.all_reduce([2], "max").tolist()) == ([], [2])
    layout = fleet.get_hybrid_communicate_group()
    assert layout.get_parallel_mode() == dist.ParallelMode.DATA_PARALLEL
    assert layout.get_pipe_parallel_group().nranks == layout.get_model_parallel_world_size() == 1


@pytest.mark.parametrize(
    ("variables", "seat"),
    [
        ("PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=1", (5, 8, 1)),
        ("OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=1", (3, 4, 1)),
        ("SLURM_PROCID=6 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=2", (6, 8, 2)),
        ("SLURM_PROCID=0 SLURM_NTASKS=8", (0, 1, 0)),
        ("PADDLE_TRAINER_ID=1 PADDLE_TRAINERS_NUM=2 FLAGS_selected_gpus=7", (1, 2, 7)),
    ],
)
def test_other_launchers_give_the_rank(monkeypatch, variables, seat):
    for each in variables.split():
        monkeypatch.setenv(*each.split("="))

    assert (dist.get_rank(), dist.get_world_size(), dist.ParallelEnv().dev_id) == seat


@pytest.mark.parametrize("needs_grad", [True, False])
def test_recomputing_gives_the_same_gradients_and_draws(needs_grad):
    layer, calls, seen = paddle.nn.Linear(3, 3), [], []

    def block(x, scales):
        calls.append(paddle.is_grad_enabled())
        return paddle.nn.functional.dropout(layer(x)) * scales[0], "label", x.argmax()

    for call in (block, functools.partial(fleet.utils.recompute, block)):
        paddle.seed(1)
        layer.clear_gradients()
        x = paddle.ones([4, 3]).requires_grad_(needs_grad)
        y, label, _ = call(x, scales=[x + 1])
        after = paddle.rand([2])
        (y * y).sum().backward()
        results = y, layer.weight.grad, after, paddle.rand([2]), x.grad if needs_grad else x
        seen.append([label, *(each.tolist() for each in results)])

    assert seen[0] == seen[1] and calls == [True, False, True]


def with_strategy(**settings):
    strategy = fleet.DistributedStrategy()
    for name, value in settings.items():
        setattr(strategy, name, value)
    fleet.Fleet().init(strategy=strategy)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: dist.shard_tensor, AttributeError, "does not implement it yet"),
        (lambda: dist.sharding, AttributeError, "does not implement it yet"),
        (lambda: fleet.run_server, AttributeError, "does not implement it yet"),
        (lambda: importlib.import_module(f"{dist.__name__}.rpc"), ImportError, "not implement it"),
        (lambda: with_strategy(sharding=True), NotImplementedError, "`sharding`"),
        (lambda: with_strategy(hybrid_configs={"mp_degree": 2}), NotImplementedError, "mp_degree"),
        (lambda: with_strategy(hybrid_configs={"dp_degree": 2}), AssertionError, "dp_degree"),
        (lambda: with_strategy(shardin=True), TypeError, "no setting `shardin`"),
        (lambda: fleet.PaddleCloudRoleMaker(), NotImplementedError, "parameter servers"),
        (lambda: fleet.Fleet().distributed_model(None), RuntimeError, "call fleet.init first"),
        (lambda: dist.spawn(print, nprocs=2, ips="a,b"), NotImplementedError, "use mpiexec"),
        (lambda: dist.spawn(print, nprocs=2, gpus="0"), ValueError, "must name 2 devices"),
        (lambda: dist.spawn(print, colour=1), ValueError, "`options` must be one of"),
        (lambda: fleet.utils.recompute(str), TypeError, "must give tensors"),
        (lambda: dist.spawn(3), TypeError, "`func` must be callable"),
        (lambda: paddle.DataParallel(print), TypeError, "`layers` must be a Layer"),
        (lambda: paddle.DataParallel(paddle.nn.ReLU(), None, -1), ValueError, "0 or more"),
    ],
)
def test_what_is_not_built_or_is_wrong_says_so(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_inner_paths_hold_the_same_objects():
    for path, name in [("collective", "is_available"), ("parallel", "init_parallel_env")]:
        assert getattr(importlib.import_module(f"{dist.__name__}.{path}"), name) is vars(dist)[name]
    group = importlib.import_module(f"{dist.__name__}.communication.group")
    assert isinstance(dist.new_group(), group.Group)
