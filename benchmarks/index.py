"""Our index beside faiss's, on the descriptors of a target file. It needs `pip install faiss-cpu`."""

import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

import arfeatures as ar
from arfeatures.catalogue import codes, index
from benchmarks import scenes
from benchmarks.report import table, typical

QUERIES = 1200
MATCH = 0.85  # similarity from which a nearest neighbour is likely to be a true match


def _queries(targets: ar.TargetSet, rng: np.random.Generator) -> np.ndarray:
    """The features of frames that show some of the targets."""
    with ar.Detector("cpu", QUERIES // 6) as detector:
        pictures = (targets[name].picture.bgr() for name in rng.choice(list(targets), 6))
        ground = np.full((*scenes.CAMERA.size[::-1], 3), 128, np.uint8)
        frames = (scenes.View.random(rng).photograph(each, ground, scenes.CAMERA, rng) for each in pictures)
        return np.concatenate([detector.detect(frame).descriptors for frame in frames])


@click.command("index")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
def index_(file: Path) -> None:
    """Time both, and count how often each finds a query's exact nearest neighbour among its first four."""
    import faiss

    targets = ar.load_targets(file)
    encoded = np.concatenate([face.features["code"] for target in targets.values() for face in target.faces])
    vectors, queries = (
        codes.decode(encoded) / np.float32(codes.DESCRIPTOR_SCALE),
        _queries(targets, np.random.default_rng(0)),
    )
    similarity, nearest = faiss.knn(queries, vectors, 1, faiss.METRIC_INNER_PRODUCT)

    def row(name: str, built: float, size: int, search: Callable[[], np.ndarray]) -> dict[str, object]:
        recall = (search() == nearest).any(axis=1)[similarity[:, 0] > MATCH].mean()
        return {
            "": name,
            "build, s": built,
            "bytes each": size / len(vectors),
            "ms": typical(search),
            "recall, %": 100 * recall,
        }

    start, (tree, order) = time.perf_counter(), index.build(encoded)
    built, as_bytes = time.perf_counter() - start, np.rint(queries * codes.DESCRIPTOR_SCALE).astype(np.int8)
    size = order.nbytes + sum(each.rows.nbytes for each in tree[1:])
    rows, lists = [row("ours", built, size, lambda: order[tree.search(as_bytes)[0]])], int(4 * len(vectors) ** 0.5)
    for recipe in (f"IVF{lists}_HNSW32,SQ4", f"IVF{lists}_HNSW32,PQ32x4fs", f"IVF{lists},PQ32x4fs"):
        start, other = time.perf_counter(), faiss.index_factory(vectors.shape[1], recipe, faiss.METRIC_INNER_PRODUCT)
        other.train(vectors[:: max(len(vectors) // (40 * lists), 1)])
        other.add(vectors)
        built, size = time.perf_counter() - start, len(faiss.serialize_index(other))
        for other.nprobe in (2, 4, 8, 16):
            rows.append(
                row(f"{recipe}, {other.nprobe} probes", built, size, lambda other=other: other.search(queries, 4)[1])
            )
    print(f"{len(vectors)} descriptors, {len(queries)} queries\n")
    table(rows)
