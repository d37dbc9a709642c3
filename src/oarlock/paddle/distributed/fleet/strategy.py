"""`DistributedStrategy`."""

from typing import Any

from oarlock.core.errors import blame
from oarlock.paddle._public import public
from oarlock.paddle.distributed.fleet.roles import PACKAGE
from oarlock.paddle.framework import checks

__all__ = ["DistributedStrategy"]

_SETTINGS: dict[str, Any] = {
    "find_unused_parameters": False,
    "fuse_grad_size_in_MB": 32,
    "last_comm_group_size_MB": 1,
    "sync_batch_norm": False,
}
_HINTS: dict[str, Any] = {
    "build_strategy": None,
    "conv_workspace_size_limit": 512,
    "cudnn_batchnorm_spatial_persistent": False,
    "cudnn_exhaustive_search": False,
    "fuse_all_reduce_ops": True,
    "fuse_grad_merge": False,
    "fuse_grad_size_in_num": 8,
    "hierarchical_allreduce_inter_nranks": 1,
    "nccl_comm_num": 1,
    "sync_nccl_allreduce": True,
    "use_hierarchical_allreduce": False,
    "without_graph_optimization": True,
}
_CONFIGURED = (
    "a_sync", "adaptive_localsgd", "amp", "dgc", "gradient_merge", "lamb", "lars", "localsgd",
    "pipeline", "qat", "recompute", "sharding", "tensor_parallel",
)  # fmt: skip
_NOT_BUILT = (*_CONFIGURED, "asp", "auto", "auto_search", "elastic", "fp16_allreduce", "semi_auto")
_DEGREES = {"dp_degree": -1, "mp_degree": 1, "pp_degree": 1, "sharding_degree": 1, "sep_degree": 1}


@public(PACKAGE)
class DistributedStrategy:
    """How `fleet` trains. Turning on anything but data parallelism raises.

    The settings for NCCL, cuDNN and fusing are hints, which change nothing.
    """

    find_unused_parameters: bool
    fuse_grad_size_in_MB: float
    last_comm_group_size_MB: float
    sync_batch_norm: bool
    hybrid_configs: dict[str, Any]

    def __init__(self) -> None:
        vars(self).update(_SETTINGS | _HINTS | dict.fromkeys(_NOT_BUILT, False))
        vars(self).update({f"{name}_configs": {} for name in _CONFIGURED})
        vars(self)["hybrid_configs"] = dict(_DEGREES)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self):
            raise TypeError(blame(f"there is no setting `{name}`"))
        if name in _NOT_BUILT and value:
            raise checks.unsupported(f"`{name}`")
        vars(self)[name] = vars(self)[name] | value if name.endswith("_configs") else value

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={vars(self)[name]}" for name in [*_SETTINGS, "hybrid_configs"])
        return f"DistributedStrategy({shown})"


def require_data_parallel(strategy: object, ranks: int) -> DistributedStrategy:
    if not isinstance(strategy, DistributedStrategy):
        raise TypeError(blame(f"`strategy` must be a DistributedStrategy, but got {strategy!r}"))
    for name, degree in strategy.hybrid_configs.items():
        if name.endswith("_degree") and name != "dp_degree" and degree not in (-1, 1):
            raise checks.unsupported(f"`{name}` above 1")
    if (degree := strategy.hybrid_configs.get("dp_degree", -1)) not in (-1, ranks):
        raise AssertionError(blame(f"`dp_degree` must be the {ranks} ranks, but got {degree}"))
    return strategy
