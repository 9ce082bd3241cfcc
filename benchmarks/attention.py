"""Train GAT in one process beside DGL and PyG, on the same number of threads."""

import argparse
import os

from common import CORES
from results import beside_peers, show
from single import compare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["facebook", "github", "citation"])
    parser.add_argument("--heads", type=int, default=4)
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(CORES)
    show(beside_peers([compare(name, "gat", heads=args.heads)[0] for name in args.graphs]))


if __name__ == "__main__":
    main()
