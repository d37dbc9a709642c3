"""The spellings of attention that mean FlashAttention on a GPU. Here they hold all the scores."""

from oarlock.paddle._missing import module_getattr
from oarlock.paddle.nn.functional.attention import scaled_dot_product_attention
from oarlock.paddle.nn.functional.flash_attention.batches import (
    flash_attention,
    flash_attn_qkvpacked,
    flashmask_attention,
    sdp_kernel,
)
from oarlock.paddle.nn.functional.flash_attention.packed import (
    flash_attention_v3_varlen,
    flash_attn_unpadded,
    flash_attn_varlen_qkvpacked,
)

# `flash_attention` itself would hide this module, which is how Paddle's programs reach it.
__all__ = [
    "flash_attention_v3_varlen", "flash_attn_qkvpacked", "flash_attn_varlen_qkvpacked",
    "flashmask_attention", "sdp_kernel",
]  # fmt: skip

flash_attn_varlen_func = flash_attention_v3_varlen

__getattr__ = module_getattr(__name__)
