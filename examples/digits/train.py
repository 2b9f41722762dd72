"""Train the demo digit classifier and write digits.onnx and samples.txt."""

import argparse
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor, nn

SEED = 0
EPOCHS = 30
BATCH = 32
MAX_PIXEL = 16


def network() -> nn.Module:
    """Scores for the ten digits. Softmax is added at export, because the loss applies its own."""
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1, bias=False),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )


def as_images(pixels: Tensor) -> Tensor:
    return pixels.reshape(-1, 1, 8, 8).float() / MAX_PIXEL


def train(model: nn.Module, images: Tensor, labels: Tensor) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()
    model.eval()


def export(model: nn.Module, path: Path) -> None:
    torch.onnx.export(
        nn.Sequential(*model.children(), nn.Softmax(dim=1)).eval(),
        (torch.zeros(2, 1, 8, 8),),
        str(path),
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
        do_constant_folding=False,  # Leaves batch norm in the graph for Ingot to fold.
    )


def write_samples(pixels: Tensor, labels: Tensor, path: Path) -> None:
    """The first sample of each digit, whatever the model makes of it."""
    rows = ([digit, *pixels[labels == digit][0].tolist()] for digit in range(10))
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=Path(__file__).parent, metavar="DIR", help="default: beside this file"
    )
    output = parser.parse_args().output
    output.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(SEED)
    torch.set_num_threads(1)  # The order of summation, and so the weights, would vary with the core count.
    digits = load_digits()
    parts = train_test_split(
        digits.data, digits.target, test_size=0.2, stratify=digits.target, random_state=SEED
    )
    train_pixels, test_pixels, train_labels, test_labels = (torch.tensor(part).long() for part in parts)

    model = network()
    train(model, as_images(train_pixels), train_labels)
    correct = int((model(as_images(test_pixels)).argmax(dim=1) == test_labels).sum())
    print(f"held-out accuracy: {correct}/{len(test_labels)} ({correct / len(test_labels):.1%})")

    export(model, output / "digits.onnx")
    write_samples(test_pixels, test_labels, output / "samples.txt")


if __name__ == "__main__":
    main()
