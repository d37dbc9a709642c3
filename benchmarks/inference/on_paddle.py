"""What is timed, in Paddle's API. As a program, it exports the models that it is given by name."""

import sys
from collections.abc import Callable
from typing import Any

import paddle
from paddle import inference, nn

from benchmarks.inference.models import MODELS, VOCABULARY, Model
from oarlock import system


class Encoder(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, 768), nn.Embedding(512, 768)
        self.norm = nn.LayerNorm(768)
        layer = nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu")
        self.layers = nn.TransformerEncoder(layer, 12)

    def forward(self, tokens: Any) -> Any:
        mask = (tokens == 0).astype("float32").unsqueeze([1, 2]) * -1e4
        places = self.places(paddle.arange(paddle.shape(tokens)[1]))
        return self.layers(self.norm(self.words(tokens) + places), mask)


def export(model: Model) -> None:
    paddle.seed(0)
    if model.stem == "encoder":
        network, spec = Encoder(), paddle.static.InputSpec([None, None], "int64")
    else:
        network = getattr(paddle.vision.models, model.stem)()
        spec = paddle.static.InputSpec([None, *model.shape[1:]])
        # Without real statistics, random weights make the activations vanish or explode.
        for layer in network.sublayers():
            layer._momentum = 0.0
        network(paddle.randn([2, *model.shape[1:]]))
    network.eval()
    paddle.jit.save(network, str(model.files()[0].with_suffix("")), [spec])


def predictor_of(model: Model) -> Any:
    config = inference.Config(*map(str, model.files()))
    config.disable_gpu()
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(system.usable_cores())
    if model.is_published:  # Paddle refuses it for the newer format
        config.enable_memory_optim()
    return inference.create_predictor(config)


def prediction(name: str) -> Callable[[], Any]:
    """One run, with its copies in and out."""
    predictor, values = predictor_of(MODELS[name]), MODELS[name].input()
    given = predictor.get_input_handle(predictor.get_input_names()[0])
    wanted = predictor.get_output_handle(predictor.get_output_names()[0])

    def predict() -> Any:
        given.copy_from_cpu(values)
        predictor.run()
        result = wanted.copy_to_cpu().ravel()
        return paddle.to_tensor(result[:: result.size // 1000 | 1])

    return predict


if __name__ == "__main__":
    for name in sys.argv[1:]:
        export(MODELS[name])
