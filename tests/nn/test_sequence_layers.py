"""Recurrent networks, beam search and transformers give real Paddle's results, keys and names."""

from against_paddle_training import agrees, refuses

test_cells = agrees("""
    tried(nn.SimpleRNNCell(3, 2, "relu", bias_ih_attr=False), leaf(2, 3))
    tried(nn.GRUCell(3, 2), leaf(2, 3), leaf(2, 2))
    tried(nn.LSTMCell(3, 2), leaf(2, 3), (leaf(2, 2), leaf(2, 2)))
    nn.GRUCell(3, 2, weight_hh_attr=False).weight_hh
    nn.RNNCellBase().get_initial_states(floats(4, 2), ([3], [-1, 1]), "int32", 2, 1)
""")

test_networks = agrees(
    """
    tried(nn.SimpleRNN(3, 2, time_major=True), leaf(3, 2, 3), leaf(1, 2, 2))
    tried(nn.GRU(3, 2, 2, "bidirect"), leaf(2, 3, 3), sequence_length=T([3, 1]))
    tried(nn.LSTM(3, 2, 2, "bidirect"), leaf(2, 3, 3), (leaf(4, 2, 2), leaf(4, 2, 2)))
    # Paddle's fused kernel gets this gradient wrong, so its cells are asked.
    layer = nn.LSTM(3, 2, 1, "bidirect"); layer.could_use_cudnn = False
        states = fixed(layer)(leaf(2, 3, 3), (leaf(2, 2, 2), leaf(2, 2, 2)), T([2, 3]))[1]
        paddle.grad(states[0].sum() + states[1].sum(), layer.parameters())
    tried(nn.LSTM(3, 2, 2, dropout=0.5, proj_size=1).eval(), leaf(2, 3, 3), None, T([2, 3]))
    tried(nn.RNN(nn.LSTMCell(3, 2), is_reverse=True), leaf(2, 3, 3), None, T([2, 3]))
    tried(nn.BiRNN(nn.GRUCell(3, 2), nn.GRUCell(3, 2), True), leaf(3, 2, 3))
    state = fresh(lambda: nn.LSTM(3, 2, 2, "bidirect")).state_dict()
        [(key, each.name) for key, each in state.items()]
    list(nn.GRU(3, 2, 2, bias_ih_attr=False).state_dict())
    """,
    tolerance=1e-5,
)

test_sequence_functions = agrees("""
    F.sequence_mask(T([[1, 3], [0, 2]])), F.sequence_mask(T([1.5, 2]), T(4), "float32")
    F.gather_tree(ints(4, 2, 3), ints(4, 2, 3, high=3))
    nn.BeamSearchDecoder.tile_beam_merge_with_batch(floats(2, 3), 2)
""")

test_decoding = agrees(
    """
    parts = [fixed(each) for each in (nn.LSTMCell(3, 2), nn.Embedding(4, 3), nn.Linear(2, 4))]
        decoder = nn.BeamSearchDecoder(parts[0], 0, $end, 3, *parts[1:])
        nn.dynamic_decode(decoder, (floats(2, 2), floats(2, 2)), 4, return_length=True)
    """,
    end=[1, 2],
    tolerance=1e-5,
)

test_a_decoder_of_ones_own = agrees("""
    start = lambda self, inits: (inits, inits, inits[:, 0] < 0)
        step = lambda self, time, inputs, states: (inputs, states - 1, inputs * 2, states[:, 0] < 2)
        countdown = type("Countdown", (nn.decode.Decoder,), {"initialize": start, "step": step})
        nn.dynamic_decode(countdown(), T([[1.0], [3.0]]), None, True, True, return_length=True)
""")

test_transformers = agrees(
    """
    tried(nn.TransformerDecoderLayer(4, 2, 3, 0.0, "gelu"), leaf(2, 3, 4), leaf(2, 2, 4))
    model = nn.Transformer(4, 2, 1, 2, 3, 0.0, normalize_before=True, bias_attr=[False, True])
        masks = floats(2, 2), model.generate_square_subsequent_mask(3), T([[True, False]])
        tried(model, leaf(2, 2, 4), leaf(2, 3, 4), *masks)
    model = fixed(nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 3, 0.0), 2))
        memory = floats(2, 2, 4)
        first, cache = model(floats(2, 3, 4), memory, cache=model.gen_cache(memory))
        first, model(floats(2, 3, 4), memory, cache=cache), len(model.gen_cache(memory, True))
    nn.layer.transformer._convert_attention_mask(T([True, False]), paddle.float32)
    model = fresh(lambda: nn.Transformer(4, 2, 2, 2, 3, weight_attr=[None, None, None]))
        [(key, each.name) for key, each in model.state_dict().items()]
    """,
    tolerance=1e-4,
)

test_attention = agrees(
    """
    F.scaled_dot_product_attention(leaf(2, 3, 4, 2), leaf(2, 5, 2, 2), leaf(2, 5, 2, 3), leaf(3, 5))
    F.scaled_dot_product_attention(leaf(3, 2, 2), leaf(5, 2, 2), leaf(5, 2, 2), is_causal=True)
    x, seen = leaf(1, 2, 1, 2), T([[True, False]])
        F.scaled_dot_product_attention(x, x, x, seen, 0.5, False, False, scale=2.0)
    F.flash_attention.flash_attention(*[leaf(1, 3, 2, 2)] * 3, causal=True, return_softmax=True)
    F.flash_attn_qkvpacked(leaf(1, 3, 4, 1, 2))
    hints = nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH), F.sdp_kernel(True)
        with hints[0], hints[1]: y = F.scaled_dot_product_attention(*[leaf(1, 2, 1, 2)] * 3)
        y
    """,
    tolerance=1e-5,
)

test_torchs_spellings = agrees(
    """
    tried(paddle.compat.nn.Linear(3, 2), leaf(2, 3))
    paddle.compat.nn.Softmax()(leaf(2, 3, 2)), paddle.compat.nn.functional.softmax(leaf(2, 3), 0, 3)
    x = leaf(1, 2, 3, 2)
        paddle.compat.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
    layer = paddle.compat.nn.MultiheadAttention(4, 2, add_bias_kv=True, add_zero_attn=True)
        padding = T([[False, True], [False, False]])
        tried(layer, leaf(3, 2, 4), leaf(2, 2, 4), leaf(2, 2, 4), padding, True, floats(4, 3, 2))
    layer = paddle.compat.nn.MultiheadAttention(4, 2, kdim=3, batch_first=True)
        tried(layer, leaf(3, 4), leaf(3, 3), leaf(3, 4), need_weights=False, is_causal=True)
    """,
    tolerance=1e-5,
)

test_refusals = refuses("""
    nn.LSTM(3, 2, direction="backward")
    nn.LSTMCell(3, 2, proj_size=2)
    nn.GRUCell(3, 0)
    nn.SimpleRNN(3, 2, activation="gelu")
    nn.LSTM(3, 2)(floats(2, 3))
    nn.LSTMCell(3, 2)(floats(2, 3), [floats(2, 2)])
    nn.BiRNN(nn.GRUCell(3, 2), nn.GRUCell(2, 2))
    nn.BiRNN(nn.GRUCell(3, 2), nn.GRUCell(3, 2))(floats(2, 1, 3), [floats(2, 2)])
    nn.RNNCellBase().state_shape
    nn.decode.Decoder().initialize(None)
    nn.decode.Decoder().step(None, None, None)
    F.gather_tree(ints(2, 3), ints(2, 3))
    nn.Transformer(4, 2, 1, 1, 3, bias_attr=[])
    nn.TransformerDecoderLayer(4, 2, 3, bias_attr=[None, None])
    F.scaled_dot_product_attention(floats(1, 2, 3, 2), *[floats(1, 2, 2, 2)] * 2)
    F.scaled_dot_product_attention(*[floats(1, 2, 2, 2)] * 2, floats(1, 2, 1, 2))
    F.scaled_dot_product_attention(floats(1, 2, 2, 2), *[floats(1, 2, 1, 2)] * 2, enable_gqa=False)
    paddle.compat.nn.functional.scaled_dot_product_attention(*[floats(1, 2, 2)] * 4, is_causal=True)
    with nn.attention.sdpa_kernel([]): pass
    with nn.attention.sdpa_kernel(["math"]): pass
    with F.sdp_kernel(False, False, False): pass
""")
