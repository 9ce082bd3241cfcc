"""Generated typed graphs in the plain form, with their edges sorted by relation."""

from pathlib import Path

import numpy as np

# ogbn-mag at a tenth of its size: papers, authors, institutions and fields; and each relation's ends and edges.
MAG_SIZES = [73_639, 113_465, 874, 5_997]
MAG_RELATIONS = [(0, 0, 541_627), (1, 0, 714_566), (1, 2, 104_400), (0, 3, 750_508)]
NAMES = ("mag", "relations")


def write(name: str, folder: Path) -> None:
    """Four fifths of the edges stay near their source, and the others go to hubs. Each relation has its reverse."""
    rng = np.random.default_rng(0)
    if name == "mag":
        sizes, relations, features, classes = MAG_SIZES, MAG_RELATIONS, 128, 349
    else:
        shares = 1 / np.arange(1, 101)
        counts = 500_000 * shares / shares.sum()
        sizes, relations, features, classes = [20_000], [(0, 0, int(count)) for count in counts], 64, 16
    firsts, vertices, parts = np.cumsum([0, *sizes]), sum(sizes), []
    for number, (source, target, count) in enumerate(relations):
        place = rng.random(count)
        other = np.where(rng.random(count) < 0.8, (place + rng.normal(0, 0.01, count)) % 1, rng.random(count) ** 3)
        ends = [
            firsts[source] + (place * sizes[source]).astype(int),
            firsts[target] + (other * sizes[target]).astype(int),
        ]
        parts += [[np.full(count, number), *ends], [np.full(count, number + len(relations)), *ends[::-1]]]
    triples = np.unique(np.concatenate(parts, axis=1), axis=1)

    node_type, share = np.arange(len(sizes)).repeat(sizes), rng.random(vertices)
    arrays = {
        "edge_index": triples[1:],
        "edge_type": triples[0],
        "node_type": node_type,
        "x": rng.standard_normal((vertices, features), dtype=np.float32),
        "y": rng.integers(classes, size=vertices),
        "train_mask": (node_type == 0) & (share < 0.85),
        "val_mask": (node_type == 0) & (share >= 0.85) & (share < 0.94),
        "test_mask": (node_type == 0) & (share >= 0.94),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for array_name, array in arrays.items():
        np.save(folder / array_name, np.ascontiguousarray(array))
