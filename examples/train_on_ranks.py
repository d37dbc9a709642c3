"""Train one network in several processes, with a checkpoint to resume from.

    oarlock run --nproc 2 examples/train_on_ranks.py --checkpoint spirals.pdparams

This is ordinary Paddle code. Any number of ranks that divides the batch of 64 learns the same
weights as one process does.
"""

import argparse
import os

import numpy as np
import paddle
import paddle.distributed as dist
import paddle.nn.functional as F
from paddle import nn
from paddle.io import DataLoader, Dataset, DistributedBatchSampler

BATCH = 64


class Spirals(Dataset):
    """Points on three spirals, labelled by their spiral."""

    def __init__(self, count: int) -> None:
        super().__init__()
        random = np.random.default_rng(0)
        self.labels = random.integers(0, 3, count)
        radius = random.uniform(0.1, 1, count)
        turns = self.labels / 3 + radius / 2 + random.normal(0, 0.02, count)
        points = 2 * radius * np.exp(2j * np.pi * turns)
        self.points = np.stack([points.real, points.imag], 1).astype("float32")

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self.points[index], self.labels[index]


def build_network() -> nn.Layer:
    """Each rank draws other weights. `DataParallel` gives all of them those of rank 0."""
    random = np.random.default_rng(dist.get_rank())

    def linear(inputs: int, outputs: int) -> nn.Layer:
        weights = random.normal(0, inputs**-0.5, (inputs, outputs)).astype("float32")
        return nn.Linear(inputs, outputs, nn.initializer.Assign(weights))

    return nn.Sequential(linear(2, 32), nn.Tanh(), linear(32, 32), nn.Tanh(), linear(32, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a classifier on several ranks.")
    parser.add_argument("--epochs", type=int, default=20, help="passes over the data")
    parser.add_argument("--checkpoint", help="a file to resume from, written after each epoch")
    arguments = parser.parse_args()

    dist.init_parallel_env()
    ranks, is_first = dist.get_world_size(), dist.get_rank() == 0
    model = paddle.DataParallel(build_network())
    optimizer = paddle.optimizer.Momentum(0.1, 0.9, model.parameters())
    done = 0
    if arguments.checkpoint and os.path.exists(arguments.checkpoint):
        saved = paddle.load(arguments.checkpoint)
        model.set_state_dict(saved["model"])
        optimizer.set_state_dict(saved["optimizer"])
        done = saved["epochs"]
        if is_first:
            print(f"Resuming after epoch {done}")

    dataset = Spirals(8 * BATCH)
    sampler = DistributedBatchSampler(dataset, BATCH // ranks, shuffle=True)
    loader = DataLoader(dataset, batch_sampler=sampler)
    for epoch in range(done, arguments.epochs):
        sampler.set_epoch(epoch)
        total = paddle.zeros([])
        for points, labels in loader:
            loss = F.cross_entropy(model(points), labels)
            loss.backward()  # averages the gradients over the ranks
            optimizer.step()
            optimizer.clear_grad()
            total += loss.detach()
        if ranks > 1:
            dist.all_reduce(total)
        if is_first:
            print(f"Epoch {epoch + 1}: loss {total.item() / ranks / len(loader):.4f}")
        if is_first and arguments.checkpoint:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            paddle.save({**state, "epochs": epoch + 1}, arguments.checkpoint)


if __name__ == "__main__":
    main()
