"""Train a small convolutional network on scikit-learn's handwritten digits.

This is ordinary Paddle code. `oarlock run examples/train_digits.py` runs it on Oarlock, and
`python examples/train_digits.py` runs it on Paddle.
"""

import argparse
import time

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.io import DataLoader, Dataset
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import tqdm


class Digits(Dataset):
    """Grey 8x8 images with their labels."""

    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        super().__init__()
        self.images = (images[:, None] / 16).astype("float32")  # pixels run from 0 to 16
        self.labels = labels.astype("int64")

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self.images[index], self.labels[index]


def load_datasets() -> tuple[Digits, Digits]:
    """The training set, and a held-out quarter that is the same for every seed."""
    digits = load_digits()
    train_images, test_images, train_labels, test_labels = train_test_split(
        digits.images, digits.target, test_size=0.25, stratify=digits.target, random_state=0
    )
    return Digits(train_images, train_labels), Digits(test_images, test_labels)


def build_network() -> nn.Layer:
    return nn.Sequential(
        nn.Conv2D(1, 32, kernel_size=3, padding=1),
        nn.BatchNorm2D(32),
        nn.ReLU(),
        nn.Conv2D(32, 64, kernel_size=3, padding=1),
        nn.BatchNorm2D(64),
        nn.ReLU(),
        nn.MaxPool2D(2),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(64 * 4 * 4, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def train(network: nn.Layer, dataset: Digits, epochs: int) -> None:
    loader = DataLoader(dataset, batch_size=32, shuffle=True, drop_last=True)
    optimizer = paddle.optimizer.AdamW(learning_rate=5e-4, parameters=network.parameters())
    network.train()
    with tqdm(total=epochs * len(loader), unit="batch") as progress:
        for epoch in range(1, epochs + 1):
            progress.set_description(f"epoch {epoch}/{epochs}", refresh=False)
            for images, labels in loader:
                loss = F.cross_entropy(network(images), labels)
                loss.backward()
                optimizer.step()
                optimizer.clear_grad()
                progress.set_postfix(loss=f"{loss.item():.4f}", refresh=False)
                progress.update()


def count_correct(network: nn.Layer, dataset: Digits) -> int:
    network.eval()
    correct = 0
    with paddle.no_grad():
        for images, labels in DataLoader(dataset, batch_size=150):
            guesses = paddle.argmax(network(images), axis=1)
            correct += (guesses == labels).astype("int64").sum().item()
    return correct


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a CNN on handwritten digits.")
    parser.add_argument("--epochs", type=int, default=15, help="passes over the training set")
    parser.add_argument("--seed", type=int, default=0, help="for weights, shuffling and dropout")
    arguments = parser.parse_args()

    paddle.seed(arguments.seed)
    np.random.seed(arguments.seed)  # DataLoader shuffles with NumPy's generator
    train_set, test_set = load_datasets()
    network = build_network()

    start = time.perf_counter()
    train(network, train_set, arguments.epochs)
    print(f"Trained on {len(train_set)} digits in {time.perf_counter() - start:.1f} s")
    correct = count_correct(network, test_set)
    print(f"Held-out accuracy: {correct / len(test_set):.2%} ({correct} of {len(test_set)})")


if __name__ == "__main__":
    main()
