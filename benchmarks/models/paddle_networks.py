"""The models in Paddle's API, which both Paddle and Oarlock run."""

from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import nn

from benchmarks.models.recipes import HEADS, LAYERS, POSITIONS, SMALL_MLP, WIDTH, Recipe


def network(name: str, recipe: Recipe) -> Any:
    if name == "resnet":
        return paddle.vision.models.resnet18()
    if name == "mobilenet":
        model = paddle.vision.models.mobilenet_v2()
        model.classifier[0].p = recipe.dropout
        return model
    if name in ("mlp", SMALL_MLP):
        return _mlp(recipe, 512 if name == "mlp" else 64)
    return {"bert": Bert, "lstm": Lstm}.get(name, Gpt)(recipe)


def _mlp(recipe: Recipe, width: int) -> Any:
    layers = []
    for before in (recipe.shape[1], width):
        layers += [nn.Linear(before, width), nn.ReLU()]
        layers += [nn.Dropout(recipe.dropout)] if recipe.dropout else []
    return nn.Sequential(*layers, nn.Linear(width, recipe.classes))


class Bert(nn.Layer):
    """BERT-mini, classifying padded sentences."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.words = nn.Embedding(recipe.vocabulary, WIDTH)
        self.positions = nn.Embedding(POSITIONS, WIDTH)
        self.norm, self.dropout = nn.LayerNorm(WIDTH), nn.Dropout(recipe.dropout)
        layer = nn.TransformerEncoderLayer(
            WIDTH, HEADS, 4 * WIDTH, recipe.dropout, "gelu", act_dropout=0.0
        )
        self.encoder = nn.TransformerEncoder(layer, LAYERS)
        self.pooler, self.head = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, recipe.classes)

    def forward(self, tokens: Any) -> Any:
        mask = (tokens == 0).astype("float32").unsqueeze([1, 2]) * -1e4
        x = self.words(tokens) + self.positions(paddle.arange(tokens.shape[1]))
        x = self.encoder(self.dropout(self.norm(x)), mask)
        return self.head(self.dropout(paddle.tanh(self.pooler(x[:, 0]))))


class GptBlock(nn.Layer):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Any, past: Any) -> Any:
        q, k, v = self.qkv(self.norm1(x)).reshape([0, 0, 3, HEADS, WIDTH // HEADS]).unbind(2)
        if past is not None:
            k, v = paddle.concat([past[0], k], 1), paddle.concat([past[1], v], 1)
        mixed = F.scaled_dot_product_attention(
            q, k, v, dropout_p=self.dropout.p, is_causal=past is None, training=self.training
        )
        x = x + self.dropout(self.out(mixed.flatten(2)))
        return x + self.dropout(self.down(F.gelu(self.up(self.norm2(x)), True))), [k, v]


class Gpt(nn.Layer):
    """GPT-2's design, with the embedding as its head."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.words = nn.Embedding(recipe.vocabulary, WIDTH)
        self.positions = nn.Embedding(POSITIONS, WIDTH)
        self.blocks = nn.LayerList([GptBlock(recipe.dropout) for _ in range(LAYERS)])
        self.norm, self.dropout = nn.LayerNorm(WIDTH), nn.Dropout(recipe.dropout)

    def forward(self, tokens: Any) -> Any:
        x, _ = self._hidden(tokens, paddle.arange(tokens.shape[1]), [None] * LAYERS)
        return paddle.matmul(x.flatten(0, 1), self.words.weight, transpose_y=True)

    def following(self, tokens: Any, positions: Any, pasts: Any) -> Any:
        """The next token's logits, and each layer's keys and values so far."""
        x, presents = self._hidden(tokens, positions, pasts)
        return paddle.matmul(x[:, -1], self.words.weight, transpose_y=True), presents

    def _hidden(self, tokens: Any, positions: Any, pasts: Any) -> Any:
        x, presents = self.dropout(self.words(tokens) + self.positions(positions)), []
        for block, past in zip(self.blocks, pasts, strict=True):
            x, present = block(x, past)
            presents.append(present)
        return self.norm(x), presents


class Lstm(nn.Layer):
    """A language model of two layers."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.words = nn.Embedding(recipe.vocabulary, WIDTH)
        self.lstm = nn.LSTM(WIDTH, WIDTH, 2, dropout=recipe.dropout)
        self.dropout, self.head = nn.Dropout(recipe.dropout), nn.Linear(WIDTH, recipe.classes)

    def forward(self, tokens: Any) -> Any:
        x, _ = self.lstm(self.dropout(self.words(tokens)))
        return self.head(self.dropout(x)).flatten(0, 1)
