"""Fit the weights of arfeatures/verify/network.py on rendered cases."""

import argparse
import collections
import multiprocessing
import pickle
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from arfeatures.verify import network
from arfeatures.verify.verdict import MATCHING, MIN_IDENTITY, MIN_PRESENCE
from training.cases import ABSENT, NOT_MATCHING, TARGET, UNDECIDED, Case, cases_of

WIDTH = 28  # features of a cell
BATCH = 48
LEARNING_RATE = 8e-3
CELL_WEIGHT = 1.0  # of the cells' loss, against the verdict's
CUE_NOISE = 0.03  # added in training, since real cameras differ from rendered ones
HELD_OUT = 10  # every so many targets

type Weights = dict[str, torch.Tensor]


def initial(cues: int, summary: int) -> Weights:
    shapes = {
        "cues": (cues, WIDTH),
        "labels": (WIDTH, 3),
        "pooled": (2 * WIDTH + summary, WIDTH),
        "verdict": (WIDTH, 3),
    }
    shapes |= {f"{name}_bias": shape[1:] for name, shape in shapes.items()}
    for layer in range(network.LAYERS):
        shapes |= {f"{name}{layer}": (WIDTH, WIDTH) for name in ("own", "near", "whole")}
        shapes |= {f"enclosure{layer}": (2 * network.ENCLOSING, WIDTH), f"bias{layer}": (WIDTH,)}
    return {name: (torch.randn(shape) * 0.8 / shape[0] ** 0.5).requires_grad_() for name, shape in shapes.items()}


def forward(
    w: Weights, cues: torch.Tensor, seen: torch.Tensor, summary: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """`network.infer` for a batch, as logits."""
    mask, count = seen[..., None], seen.sum((1, 2))[:, None]
    features = torch.relu(cues @ w["cues"] + w["cues_bias"]) * mask
    for layer in range(network.LAYERS):
        near = functional.avg_pool2d(features.permute(0, 3, 1, 2), 3, 1, 1).permute(0, 2, 3, 1)
        own = features[..., : network.ENCLOSING]
        upright, level = (torch.minimum(own.cummax(d)[0], own.flip(d).cummax(d)[0].flip(d)) for d in (1, 2))
        enclosure = torch.cat([torch.minimum(upright, level), torch.maximum(upright, level)], 3)
        whole = (features.sum((1, 2)) / count @ w[f"whole{layer}"] + w[f"bias{layer}"])[:, None, None]
        features = (
            torch.relu(
                features @ w[f"own{layer}"] + near @ w[f"near{layer}"] + enclosure @ w[f"enclosure{layer}"] + whole
            )
            * mask
        )
    total = features.sum((1, 2))
    pooled = torch.cat([total / count, torch.log1p(total) / 4, summary], 1)
    return features @ w["labels"] + w["labels_bias"], torch.relu(pooled @ w["pooled"] + w["pooled_bias"]) @ w[
        "verdict"
    ] + w["verdict_bias"]


def batches(cases: list[Case], rng: np.random.Generator) -> Iterator[tuple[torch.Tensor, ...]]:
    """Of grids that are padded to one shape. The network does not mind a transposition."""
    order = sorted(range(len(cases)), key=lambda i: max(cases[i].seen.shape) + 4 * rng.random())
    for start in rng.permutation(np.arange(0, len(cases), BATCH)):
        chosen = [cases[i] for i in order[start : start + BATCH]]
        shape = (len(chosen), *np.max([sorted(case.seen.shape) for case in chosen], axis=0))
        cues, seen, labels = (
            np.zeros((*shape, chosen[0].cues.shape[2]), np.float32),
            np.zeros(shape, np.float32),
            np.full(shape, UNDECIDED),
        )
        for row, case in enumerate(chosen):
            for padded, own in ((cues, case.cues), (seen, case.seen), (labels, case.labels)):
                own = own.swapaxes(0, 1) if own.shape[0] > own.shape[1] else own
                padded[row, : own.shape[0], : own.shape[1]] = own
        summary, verdicts = np.array([case.summary for case in chosen]), np.array([case.verdict for case in chosen])
        yield tuple(map(torch.from_numpy, (cues, seen, summary, labels, verdicts)))


def loss_of(w: Weights, *batch: torch.Tensor) -> torch.Tensor:
    cues, seen, summary, labels, verdicts = batch
    cues = cues + CUE_NOISE * (torch.randn(len(cues), 1, 1, cues.shape[3]) + torch.randn(*cues.shape[1:]))
    cells, verdict = forward(w, cues, seen, summary + 2 * CUE_NOISE * torch.randn_like(summary))
    cells = cells.log_softmax(3)
    cells = torch.cat([cells, cells[..., MATCHING + 1 :].logsumexp(3, keepdim=True)], 3)  # the last is NOT_MATCHING
    cell_loss = (
        -(cells.gather(3, labels.clamp(0, NOT_MATCHING)[..., None])[..., 0] * (labels != UNDECIDED)).sum() / seen.sum()
    )
    odds, decided = verdict[:, TARGET] - verdict[:, 1:].logsumexp(1), verdicts != UNDECIDED
    accepting = functional.binary_cross_entropy_with_logits(odds, (verdicts == TARGET).float(), decided.float())
    return (
        accepting + 0.3 * functional.cross_entropy(verdict, verdicts, ignore_index=UNDECIDED) + CELL_WEIGHT * cell_loss
    )


def fit(cases: list[Case], epochs: int) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    rng, weights = np.random.default_rng(0), initial(cases[0].cues.shape[2], len(cases[0].summary))
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, epochs * -(-len(cases) // BATCH), pct_start=0.1
    )
    for epoch in range(epochs):
        losses = []
        for batch in batches(cases, rng):
            optimiser.zero_grad()
            (loss := loss_of(weights, *batch)).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {np.mean(losses):.4f}", flush=True)
    return {name: weight.detach().numpy() for name, weight in weights.items()}


def report(cases: list[Case], weights: dict[str, np.ndarray]) -> None:
    """Through the library's own inference."""
    errors = collections.defaultdict(list)
    for case in cases:
        if case.verdict != UNDECIDED:
            target, *others = network.infer(case.cues.astype(np.float32), case.seen, case.summary, weights).verdict
            wrong = (target - np.array(others) >= (MIN_IDENTITY, MIN_PRESENCE)).all() != (case.verdict == TARGET)
            plot, kind = case.plot.split()
            errors[
                "absent" if case.verdict == ABSENT else plot, kind if plot == "twin" and case.verdict != ABSENT else ""
            ].append(wrong)
    for name, wrong in sorted(errors.items()):
        print(*name, f"{sum(wrong)} of {len(wrong)} misjudged")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=1700)
    parser.add_argument("--epochs", type=int, default=18)
    parser.add_argument("--cache", type=Path, help="a file that keeps the rendered cases")
    arguments = parser.parse_args()
    rendered = pickle.loads(arguments.cache.read_bytes()) if arguments.cache and arguments.cache.exists() else []
    with multiprocessing.get_context("spawn").Pool() as pool:
        rendered += pool.map(cases_of, range(len(rendered), arguments.targets), 10)
    if arguments.cache:
        arguments.cache.write_bytes(pickle.dumps(rendered))
    weights = fit([case for seed, cases in enumerate(rendered) if seed % HELD_OUT for case in cases], arguments.epochs)
    report([case for cases in rendered[::HELD_OUT] for case in cases], weights)
    np.savez(network.WEIGHTS, **weights)


if __name__ == "__main__":
    main()
