"""Continue a text with DistilGPT2 from the Hugging Face Hub.

This is ordinary Paddle code. `oarlock run examples/generate_text.py` runs it on Oarlock, and
`python examples/generate_text.py` runs it on Paddle.
"""

import argparse
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import paddle
import paddle.nn.functional as F
from huggingface_hub import hf_hub_download
from paddle import Tensor, nn
from safetensors import safe_open
from tokenizers import Tokenizer

REPOSITORY = "distilbert/distilgpt2"

Cache = list[Tensor]
"""One layer's keys and values for the tokens so far, each [heads, tokens, width]."""


class Attention(nn.Layer):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.heads = config.n_head
        self.c_attn = nn.Linear(config.n_embd, 3 * config.n_embd)
        self.c_proj = nn.Linear(config.n_embd, config.n_embd)

    def forward(self, x: Tensor, mask: Tensor, cache: Cache) -> Tensor:
        projected = self.c_attn(x).reshape([x.shape[0], 3, self.heads, -1])
        queries, keys, values = projected.transpose([1, 2, 0, 3]).unbind()
        if cache:
            keys, values = paddle.concat([cache[0], keys], 1), paddle.concat([cache[1], values], 1)
        cache[:] = keys, values
        scores = paddle.matmul(queries, keys, transpose_y=True) * keys.shape[-1] ** -0.5
        mixed = F.softmax(scores + mask) @ values
        return self.c_proj(mixed.transpose([1, 0, 2]).flatten(1))


class Block(nn.Layer):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        width = config.n_embd
        self.ln_1 = nn.LayerNorm(width, config.layer_norm_epsilon)
        self.attn = Attention(config)
        self.ln_2 = nn.LayerNorm(width, config.layer_norm_epsilon)
        self.mlp = nn.Sequential(
            ("c_fc", nn.Linear(width, 4 * width)),
            ("act", nn.GELU(approximate=True)),
            ("c_proj", nn.Linear(4 * width, width)),
        )

    def forward(self, x: Tensor, mask: Tensor, cache: Cache) -> Tensor:
        x = x + self.attn(self.ln_1(x), mask, cache)
        return x + self.mlp(self.ln_2(x))


class GPT2(nn.Layer):
    """Its layers have the names that the checkpoint uses."""

    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.wte = nn.Embedding(config.vocab_size, config.n_embd)
        self.wpe = nn.Embedding(config.n_positions, config.n_embd)
        self.h = nn.LayerList([Block(config) for _ in range(config.n_layer)])
        self.ln_f = nn.LayerNorm(config.n_embd, config.layer_norm_epsilon)

    def forward(self, tokens: Tensor, caches: list[Cache]) -> Tensor:
        """The logits of what follows `tokens`, which follow those in `caches`."""
        seen = caches[0][0].shape[1] if caches[0] else 0
        total = seen + tokens.shape[0]
        x = self.wte(tokens) + self.wpe(paddle.arange(seen, total))
        mask = paddle.triu(paddle.full([total - seen, total], -1e9), seen + 1)
        for block, cache in zip(self.h, caches, strict=True):
            x = block(x, mask, cache)
        return paddle.matmul(self.ln_f(x[-1:]), self.wte.weight, transpose_y=True)[0]


def load_model(config: SimpleNamespace) -> GPT2:
    model = GPT2(config)
    with safe_open(hf_hub_download(REPOSITORY, "model.safetensors"), "numpy") as checkpoint:
        for name, parameter in model.named_parameters():
            parameter.set_value(checkpoint.get_tensor(f"transformer.{name}"))
    return model


def generate(
    model: GPT2, tokens: list[int], temperature: float, seed: int
) -> Iterator[tuple[int, float]]:
    """Each next token, with its log probability. The caches spare reading a token twice."""
    caches: list[Cache] = [[] for _ in model.h]
    draw = np.random.default_rng(seed)
    while True:
        with paddle.no_grad():
            logits = model(paddle.to_tensor(tokens), caches)
            scores = (logits - paddle.logsumexp(logits)).numpy()
        # The largest score under Gumbel noise is a sample from the softmax.
        tokens = [int(np.argmax(scores + temperature * draw.gumbel(size=scores.shape)))]
        yield tokens[0], float(scores[tokens[0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt", nargs="?", default="The boat left the harbour at dawn, and")
    parser.add_argument("--tokens", type=int, default=30, help="the most to add")
    parser.add_argument("--temperature", type=float, default=1.0, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not (options.tokens >= 0 and options.temperature >= 0 and options.seed >= 0):
        parser.error("--tokens, --temperature and --seed cannot be negative")
    settings = Path(hf_hub_download(REPOSITORY, "config.json")).read_text("utf-8")
    config = SimpleNamespace(**json.loads(settings))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    tokens = tokenizer.encode(options.prompt).ids or [config.bos_token_id]
    if len(tokens) + options.tokens > config.n_positions:
        parser.error(f"the prompt and --tokens come to more than {config.n_positions} tokens")

    total = 0.0
    continuation = generate(load_model(config), list(tokens), options.temperature, options.seed)
    for token, score in itertools.islice(continuation, options.tokens):
        total += score
        if token == config.eos_token_id:
            break
        tokens.append(token)
    print(tokenizer.decode(tokens))
    print(f"log probability: {total:.4f}")


if __name__ == "__main__":
    main()
