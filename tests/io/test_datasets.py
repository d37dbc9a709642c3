"""Datasets, samplers and loaders give real Paddle's batches."""

from against_paddle_training import agrees, refuses

test_samplers = agrees("""
    s = io.BatchSampler(sampler=io.SequenceSampler(range(5)), batch_size=2); list(s), len(s)
    s = io.BatchSampler(io.Subset(range(9), range(5)), None, False, 2, True); list(s), len(s)
    np.random.seed(1); list(io.RandomSampler(range(6)))
    np.random.seed(1); s = io.RandomSampler(range(6), True, 9); list(s), len(s)
    list(io.RandomSampler(range(3), generator=iter([2, 2, 0, 1])))
    [len(part) for part in io.random_split(range(10), [0.33, 0.33, 0.34])]
    sorted(x for part in io.random_split(range(5), [2, 3]) for x in part)
""")

test_batches = agrees(
    """
    d = io.TensorDataset([floats(5, 2), ints(5)]); loader = io.DataLoader(d, $settings)
        np.random.seed(0); list(loader), len(loader), len(loader())
    """,
    settings=[
        "batch_size=2",
        "batch_size=2, drop_last=True, shuffle=True",
        "batch_sampler=io.BatchSampler(d, batch_size=3)",
        "batch_size=2, collate_fn=lambda samples: {'a': samples[0][0], 'b': np.arange(2)}",
    ],
)

test_fields = agrees(
    "list(io.DataLoader(io.Subset([$sample for i in range(3)], range(3)), batch_size=2))",
    sample=[
        "np.full(2, i, 'float32')",
        "(i, i / 2, i > 0, np.float32(i))",
        "{'x': np.uint8([i]), 'y': [T(i), (1.5, 'text')]}",
    ],
)

test_streams = agrees(
    """
    members = {"__iter__": lambda self: iter(np.arange(10.0).reshape(5, 2))}
        stream = type("Stream", (io.IterableDataset,), members)()
        [batch for batch in io.DataLoader(stream, $settings)]
    """,
    settings=["batch_size=2", "batch_size=2, drop_last=True", "batch_size=None"],
)

test_bad_arguments = refuses("""
    io.Dataset()[0]
    len(io.Dataset())
    iter(io.IterableDataset())
    io.IterableDataset()[0]
    len(io.IterableDataset())
    len(io.DataLoader(io.IterableDataset()))
    iter(io.Sampler())
    io.TensorDataset([floats(2), floats(3)])
    io.random_split(range(5), [2, 2])
    io.RandomSampler(range(3), 1)
    io.RandomSampler(range(3), num_samples=4)
    io.BatchSampler()
    io.BatchSampler(io.IterableDataset())
    io.BatchSampler(sampler=io.SequenceSampler([1]), shuffle=True)
    io.DataLoader(io.Subset([1], [0]), batch_size=0)
    io.DataLoader(io.Subset([1], [0]), num_workers=-1)
    io.DataLoader(io.Subset([1], [0]), timeout=-1)
    io.DataLoader(io.Subset([1], [0]), batch_sampler=[[0]], shuffle=True)
    io.DataLoader(io.IterableDataset(), shuffle=True)
""")

test_more_samplers = agrees("""
    np.random.seed(1); s = io.WeightedRandomSampler(np.arange(5.0), 7); list(s), int(len(s))
    np.random.seed(1); list(io.WeightedRandomSampler(np.array([1, 0, 2, 5]), 3, False))
    s = io.SubsetRandomSampler([4, 9, 2]); sorted(s), len(s)
""")

test_shards = agrees(
    """
    shards = [io.DistributedBatchSampler(range($size), 2, 3, at, $order) for at in range(3)]
        [(list(s), list(s), s.set_epoch(7) or list(s), len(s)) for s in shards]
    """,
    size=[0, 1, 12, 14],
    order=["False", "True, True"],
)

test_joined_datasets = agrees("""
    d = io.ConcatDataset([[1, 2], [], [3]]); list(d), d[-1], len(d), d.cumulative_sizes
    d = io.ComposeDataset([io.Subset([(1, 2)], [0]), io.Subset([3], [0])]); d[0], len(d)
    S = type("S", (io.IterableDataset,), {"__iter__": lambda _: iter("ab")})
        [each for each in io.ChainDataset([S(), S()])]
    io.dataloader.collate.default_collate_fn([(floats(2), np.ones(1), n) for n in (1, 2)])
    io.dataloader.collate.default_convert_fn({"a": (1, "text", np.ones(1))})
""")

test_bad_samplers_and_joins = refuses("""
    io.WeightedRandomSampler([1], 0)
    io.WeightedRandomSampler([1], 1, 1)
    list(io.WeightedRandomSampler([1, -1], 1))
    list(io.WeightedRandomSampler([1, 0], 2, False))
    io.SubsetRandomSampler([])
    io.DistributedBatchSampler(range(3), 0)
    list(io.DistributedBatchSampler(range(4), 1, 2, 2))
    io.ConcatDataset([])
    io.ConcatDataset([[1]])[-2]
    io.ChainDataset([io.Subset([1], [0])])
    io.ComposeDataset([io.Subset([1], [0]), io.Subset([1], [])])
""")

test_workers_draw_what_paddles_draw = agrees("""
    import random; noise = lambda _, at: np.array([at, np.random.rand(), random.random()])
        d = io.Subset(type("Noise", (), {"__getitem__": noise})(), range(6)); np.random.seed(0)
        list(io.DataLoader(d, batch_size=2, shuffle=True, num_workers=2))
""")
