"""Runs one of tests/scripts on a benchmark graph, attached or as plain PyG, and prints the seconds of its epochs."""

import argparse
import json
import statistics
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

SCRIPTS = Path(__file__).resolve().parents[1] / "tests" / "scripts"
EPOCHS = 7
UNTIMED = 2  # in which passes are planned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script")
    parser.add_argument("graph", type=Path)
    parser.add_argument("--attached", action="store_true")
    args = parser.parse_args()
    sys.path.insert(0, str(SCRIPTS))
    scripts = import_module("_setting")

    graph = Data(**{path.stem: torch.from_numpy(np.load(path)) for path in args.graph.glob("*.npy")})
    graph.edge_index = graph.edge_index.long()
    setting = scripts.Setting(graph, EPOCHS, hidden=64, dropout=0.5)
    times = scripts.run(args.script, setting, attached=args.attached).times[UNTIMED - 1 : EPOCHS]
    print(json.dumps({"epoch_seconds": statistics.median(np.diff(times))}))


if __name__ == "__main__":
    main()
