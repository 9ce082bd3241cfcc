"""On one GPU: aggregation beside cuSPARSE, a training step beside PyG, and the same with CPU ranks added."""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from common import HERE, graph, job, json_of, last_run, output_of, print_table


def step_seconds(name: str, model: str, devices: list[str]) -> float:
    settings = ["train.epochs=12", "train.checkpoint_every=0", f"device={json.dumps(devices)}"]
    output_of(["mpirun", "-np", str(len(devices)), "--bind-to", "none", "graft", "train", *job(name, model, *settings)])
    return float(last_run()["epoch_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["citation", "social", "products"])
    parser.add_argument("--widths", nargs="+", default=["40", "100", "256", "602"])
    args = parser.parse_args()
    # With an emulated GPU the figures mean nothing, but the script can be tried.
    peers_on = "--device=cpu" if "GRAFT_EMULATE_GPUS" in os.environ else "--device=cuda"
    with ThreadPoolExecutor() as pool:
        list(pool.map(graph, args.graphs))

    rows = []

    def add(name: str, what: str, peer: float, own: float, target: float) -> None:
        rows.append(
            [name, what, 1e3 * peer, 1e3 * own, peer / own, target, "met" if peer / own >= target else "MISSED"]
        )

    for name in args.graphs:
        peer = json_of([sys.executable, HERE / "peer_kernels.py", "torch", graph(name), *args.widths, peers_on])
        own = json_of(["time_kernels", "gpu", graph(name), *args.widths])["ordered"]
        for width in args.widths:
            add(name, f"aggregation of width {width}, beside cuSPARSE", peer[width], own[width], 1.2)

        # Setting up a large graph takes most of the time, so only the first gets every comparison.
        is_first = name == args.graphs[0]
        for model in ["gcn", "sage"] if is_first else ["gcn"]:
            pyg = json_of([sys.executable, HERE / "peer_single.py", "pyg", graph(name), f"--model={model}", peers_on])
            alone = step_seconds(name, model, ["cuda"])
            add(name, f"{model} step, beside PyG", pyg["epoch_seconds"], alone, 2)
            if is_first:
                add(
                    name,
                    f"{model} step with two CPU ranks, beside the GPU alone",
                    alone,
                    step_seconds(name, model, ["cuda", "cpu", "cpu"]),
                    1 / 1.05,
                )
    print_table(["graph", "what", "peer, ms", "Graft, ms", "ratio", "target", ""], rows)


if __name__ == "__main__":
    main()
