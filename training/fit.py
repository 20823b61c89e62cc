"""Fit the networks of arfeatures/detect/describe.py on rendered pairs of patches.

New weights change every descriptor, so they need a new version of the target file format.
"""

import argparse
import math
import multiprocessing
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from arfeatures.detect.describe import DESCRIPTOR_LENGTH
from arfeatures.detect.layout import PATCH_SAMPLES, RING_RADII, SPOKES
from training.pairs import patch_pairs

ORIENTATION_CHANNELS = 8
HIDDEN = (256, 128)
BATCH = 4096
LEARNING_RATE = 4e-3
TEMPERATURE = 0.05
MAX_TURN_ERROR = 2.0  # spokes; a pair oriented worse than this cannot match anyway
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Circulant(nn.Module):
    """A dense layer that commutes with turning the patch."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.taps = nn.Parameter(torch.randn(outputs, inputs, SPOKES) / math.sqrt(inputs * SPOKES))
        self.offsets = nn.Parameter(torch.zeros(outputs))
        self.register_buffer("lags", (torch.arange(SPOKES) - torch.arange(SPOKES)[:, None]) % SPOKES)

    @property
    def weight(self) -> torch.Tensor:
        return self.taps[:, :, self.lags].permute(0, 2, 1, 3).flatten(2).flatten(0, 1)

    @property
    def bias(self) -> torch.Tensor:
        return self.offsets[:, None].expand(-1, SPOKES).flatten()

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(patches, self.weight, self.bias)


def standardized(rings: torch.Tensor) -> torch.Tensor:
    rings = rings.float()
    return (rings - rings.mean(-1, True)) / (rings.var(-1, correction=0, keepdim=True) + 1).sqrt()


def turned(values: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
    """Rings (..., rings * SPOKES), shifted so that spoke `turns` (...) comes first."""
    rings = values.unflatten(-1, (-1, SPOKES))
    first = (turns.floor().long()[..., None, None] + torch.arange(SPOKES, device=DEVICE)).expand_as(rings)
    part = (turns % 1)[..., None, None]
    return torch.lerp(rings.gather(-1, first % SPOKES), rings.gather(-1, (first + 1) % SPOKES), part).flatten(-2)


def peak(votes: torch.Tensor) -> torch.Tensor:
    best = votes.argmax(-1, keepdim=True)
    before, middle, after = (votes.gather(-1, (best + step) % SPOKES) for step in (-1, 0, 1))
    return (best + 0.5 * (before - after) / (before + after - 2 * middle).clamp(max=-1e-6))[..., 0]


def optimize(parameters: Iterable[nn.Parameter], steps: int, loss_of_batch: Callable[[], torch.Tensor]) -> None:
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, steps, pct_start=0.05)
    for step in range(steps):
        optimizer.zero_grad()
        loss = loss_of_batch()
        loss.backward()
        optimizer.step()
        schedule.step()
        if (step + 1) % max(1, steps // 8) == 0:
            print(f"step {step + 1}: loss {loss.item():.3f}", flush=True)


def fit_orientation(rings: torch.Tensor, turns: torch.Tensor, steps: int) -> nn.Sequential:
    """Any direction will do, as long as both patches of a pair choose the same one."""
    layers = Circulant(len(RING_RADII), ORIENTATION_CHANNELS), nn.ReLU(), Circulant(ORIENTATION_CHANNELS, 1)
    network = nn.Sequential(*layers).to(DEVICE)
    closeness = torch.exp(-0.5 * torch.minimum(layers[0].lags, SPOKES - layers[0].lags) ** 2 / 1.2**2)

    def loss_of_batch() -> torch.Tensor:
        batch = torch.randint(len(rings), (BATCH,), device=DEVICE)
        first, second = network(standardized(rings[batch])).softmax(-1).unbind(1)
        return -(((first @ closeness) * turned(second, turns[batch])).sum(-1) + 0.1).log().mean()

    optimize(network.parameters(), steps, loss_of_batch)
    return network


def fit_descriptor(upright: torch.Tensor, steps: int) -> nn.Sequential:
    network = nn.Sequential(
        *(nn.Linear(PATCH_SAMPLES, HIDDEN[0]), nn.ReLU(), nn.Linear(*HIDDEN), nn.ReLU()),
        nn.Linear(HIDDEN[1], DESCRIPTOR_LENGTH),
    ).to(DEVICE)
    # The detector negates the descriptors of dark blobs, so a descriptor must also differ from others' negatives.
    signs = torch.tensor([1.0, -1], device=DEVICE).repeat(BATCH // 2)[:, None]
    labels = torch.arange(BATCH, device=DEVICE)

    def loss_of_batch() -> torch.Tensor:
        batch = upright[torch.randint(len(upright), (BATCH,), device=DEVICE)].float()
        compiled, seen = nn.functional.normalize(network(batch), dim=-1).unbind(1)
        return nn.functional.cross_entropy((signs * seen / TEMPERATURE) @ (signs * compiled).T, labels)

    optimize(network.parameters(), steps, loss_of_batch)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=14_000)
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument("--output", type=Path, default=Path("arfeatures/detect/networks.npz"))
    args = parser.parse_args()
    os.environ.update(NUMBA_NUM_THREADS="1", OMP_NUM_THREADS="1")
    patch_pairs(0)  # compiles once for all workers
    with multiprocessing.get_context("spawn").Pool() as pool:
        patches, angles = map(np.concatenate, zip(*pool.imap(patch_pairs, range(args.scenes), 20), strict=True))
    print(f"{len(patches)} pairs", flush=True)
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    rings, turns = torch.from_numpy(patches).to(DEVICE), torch.from_numpy(angles).to(DEVICE) * SPOKES / math.tau
    orientation = fit_orientation(rings, turns, args.steps // 8)
    upright = []
    with torch.no_grad():
        for chunk, true in zip(rings.split(100_000), turns.split(100_000), strict=True):
            chosen = peak(orientation(standardized(chunk)))
            error = (chosen[:, 1] - chosen[:, 0] - true + SPOKES / 2) % SPOKES - SPOKES / 2
            upright.append(turned(standardized(chunk), chosen)[error.abs() < MAX_TURN_ERROR].half())
    print(f"{sum(map(len, upright)) / len(rings):.1%} of pairs agree on their orientation", flush=True)
    networks = {"orientation": orientation, "descriptor": fit_descriptor(torch.cat(upright), args.steps)}
    arrays = {
        f"{name}_{kind}{index}": tensor.detach().half().cpu().numpy()
        for name, network in networks.items()
        for index, layer in enumerate(network[::2])
        for kind, tensor in (("weights", layer.weight), ("biases", layer.bias))
    }
    np.savez_compressed(args.output, **arrays)


if __name__ == "__main__":
    main()
