"""Calls whose values no comparison can confirm."""

import re

from oarlock.check.calls import Call

_UNSPECIFIED = re.compile(r"(new_)?empty(_like)?|create_tensor|resize")
_ALWAYS_RANDOM = re.compile(
    r"rand(n|int|perm)?(_like)?|random|uniform|(log_|standard_)?normal|gaussian|standard_gamma"
    r"|bernoulli|binomial|multinomial|poisson|exponential|cauchy|geometric|gumbel_softmax"
    r"|(svd|pca)_lowrank|class_center_sample|(weighted_|graph_)?sample_neighbors|top_p_sampling"
    r"|create_parameter|graph_khop_sampler"
)
_DROPOUT_RATE = re.compile(r"(attn_)?dropout\d?(_p|_prob|_rate)?")


def is_unspecified(call: Call) -> bool:
    """Whether the result is uninitialised by design."""
    return _UNSPECIFIED.fullmatch(call.case.name) is not None


def is_random(call: Call) -> bool:
    name, arguments = call.case.name, call.arguments or {}
    if _ALWAYS_RANDOM.fullmatch(name):
        return True
    if name.startswith("fractional_max_pool"):
        return not arguments.get("random_u")
    if not arguments.get("training", False):
        return False
    rates = [
        value
        for key, value in arguments.items()
        if _DROPOUT_RATE.fullmatch(key) or (key == "p" and "dropout" in name)
    ]
    return name == "rrelu" or any(rate not in (0, 1) for rate in rates)
