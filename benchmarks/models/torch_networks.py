"""The models in torch's API, computing what `paddle_networks` computes.

They work in place wherever torch allows, and attend through its fused function.
"""

import itertools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.models.recipes import HEADS, LAYERS, POSITIONS, SMALL_MLP, WIDTH, Recipe

# MobileNetV2's stages: expansion, width, number of blocks, and the first block's stride.
_STAGES = (
    (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2),
    (6, 320, 1, 1),
)  # fmt: skip


def network(name: str, recipe: Recipe) -> Any:
    if name in ("mlp", SMALL_MLP):
        return _mlp(recipe, 512 if name == "mlp" else 64)
    makers = {"resnet": _resnet18, "mobilenet": _mobilenet_v2, "bert": Bert, "lstm": Lstm}
    return makers.get(name, Gpt)(recipe)


def _mlp(recipe: Recipe, width: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before in (recipe.shape[1], width):
        layers += [nn.Linear(before, width), nn.ReLU(True)]
        layers += [nn.Dropout(recipe.dropout)] if recipe.dropout else []
    return nn.Sequential(*layers, nn.Linear(width, recipe.classes))


def _unit(before: int, after: int, kernel: int, stride: int = 1, groups: int = 1) -> list[Any]:
    convolution = nn.Conv2d(before, after, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(after)]


class BasicBlock(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.body = nn.Sequential(
            *_unit(before, after, 3, stride), nn.ReLU(True), *_unit(after, after, 3)
        )
        self.shortcut = nn.Sequential(*(_unit(before, after, 1, stride) if stride > 1 else ()))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def _resnet18(recipe: Recipe) -> nn.Module:
    widths = itertools.pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512))
    stem = *_unit(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, recipe.classes)
    return nn.Sequential(*stem, *itertools.starmap(BasicBlock, widths), *head)


class InvertedResidual(nn.Module):
    def __init__(self, before: int, after: int, stride: int, expansion: int) -> None:
        super().__init__()
        wide, self.adds = before * expansion, stride == 1 and before == after
        widening = [*_unit(before, wide, 1), nn.ReLU6(True)] if expansion > 1 else []
        filtering = *_unit(wide, wide, 3, stride, wide), nn.ReLU6(True)
        self.body = nn.Sequential(*widening, *filtering, *_unit(wide, after, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(x) if self.adds else self.body(x)


def _mobilenet_v2(recipe: Recipe) -> nn.Module:
    layers, before = [*_unit(3, 32, 3, 2), nn.ReLU6(True)], 32
    for expansion, width, count, stride in _STAGES:
        for step in (stride, *[1] * (count - 1)):
            layers.append(InvertedResidual(before, width, step, expansion))
            before = width
    layers += [*_unit(before, 1280, 1), nn.ReLU6(True), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Dropout(recipe.dropout), nn.Linear(1280, recipe.classes))


class BertLayer(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.qkv = nn.ModuleList([nn.Linear(WIDTH, WIDTH) for _ in range(3)])
        self.out = nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = [each(x).unflatten(2, (HEADS, -1)).transpose(1, 2) for each in self.qkv]
        mixed = F.scaled_dot_product_attention(q, k, v, mask, self.dropout.p)
        x = self.norm1(x + self.dropout(self.out(mixed.transpose(1, 2).flatten(2))))
        return self.norm2(x + self.dropout(self.down(F.gelu(self.up(x)))))


class Bert(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.words = nn.Embedding(recipe.vocabulary, WIDTH)
        self.positions = nn.Embedding(POSITIONS, WIDTH)
        self.norm, self.dropout = nn.LayerNorm(WIDTH), nn.Dropout(recipe.dropout)
        self.layers = nn.ModuleList([BertLayer(recipe.dropout) for _ in range(LAYERS)])
        self.pooler, self.head = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, recipe.classes)

    def forward(self, tokens: Tensor) -> Tensor:
        mask = (tokens == 0).float()[:, None, None] * -1e4
        x = self.words(tokens) + self.positions(torch.arange(tokens.shape[1]))
        x = self.dropout(self.norm(x))
        for layer in self.layers:
            x = layer(x, mask)
        return self.head(self.dropout(torch.tanh(self.pooler(x[:, 0]))))


class GptBlock(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, past: Any) -> Any:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if past is not None:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        mixed = F.scaled_dot_product_attention(q, k, v, None, self.dropout.p, past is None)
        x = x + self.dropout(self.out(mixed.transpose(1, 2).flatten(2)))
        hidden = F.gelu(self.up(self.norm2(x)), approximate="tanh")
        return x + self.dropout(self.down(hidden)), [k, v]


class Gpt(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.words = nn.Embedding(recipe.vocabulary, WIDTH)
        self.positions = nn.Embedding(POSITIONS, WIDTH)
        self.blocks = nn.ModuleList([GptBlock(recipe.dropout) for _ in range(LAYERS)])
        self.norm, self.dropout = nn.LayerNorm(WIDTH), nn.Dropout(recipe.dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        x, _ = self._hidden(tokens, positions, [None] * LAYERS)
        return F.linear(x.flatten(0, 1), self.words.weight)

    def following(self, tokens: Tensor, positions: Tensor, pasts: Any) -> Any:
        x, presents = self._hidden(tokens, positions, pasts)
        return F.linear(x[:, -1], self.words.weight), presents

    def _hidden(self, tokens: Tensor, positions: Tensor, pasts: Any) -> Any:
        x, presents = self.dropout(self.words(tokens) + self.positions(positions)), []
        for block, past in zip(self.blocks, pasts, strict=True):
            x, present = block(x, past)
            presents.append(present)
        return self.norm(x), presents


class Lstm(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.words = nn.Embedding(recipe.vocabulary, WIDTH)
        self.lstm = nn.LSTM(WIDTH, WIDTH, 2, batch_first=True, dropout=recipe.dropout)
        self.dropout, self.head = nn.Dropout(recipe.dropout), nn.Linear(WIDTH, recipe.classes)

    def forward(self, tokens: Tensor) -> Tensor:
        x, _ = self.lstm(self.dropout(self.words(tokens)))
        return self.head(self.dropout(x)).flatten(0, 1)
