"""On one GPU: aggregation beside cuSPARSE, a training step beside PyG, and the same with CPU ranks added.

Each row is printed as soon as it is measured.
"""

import argparse
import json
import os
import sys

from common import HERE, MODULE_PROGRAM, graph, job, json_of, last_run, output_of

# With an emulated GPU the figures mean nothing, but the script can be tried.
PEERS_ON = "--device=cpu" if "GRAFT_EMULATE_GPUS" in os.environ else "--device=cuda"
FORMS = ("thread", "deep", "warp", "wide warp")  # as gpu::SumForm


def report(name: str, what: str, peer: float, own: float, target: float) -> None:
    verdict = "met" if peer / own >= target else "MISSED"
    print(
        f"| {name} | {what} | {1e3 * peer:.3f} | {1e3 * own:.3f} | {peer / own:.2f} | {target:.2f} | {verdict} |",
        flush=True,
    )


def aggregation(name: str, widths: list[str]) -> None:
    own = json_of(["time_kernels", "gpu", graph(name), *widths])
    for order, argument in (("as given", []), ("ordered", [f"--order={graph(name)}-order.npy"])):
        peer = json_of([sys.executable, HERE / "peer_kernels.py", "torch", graph(name), *widths, PEERS_ON, *argument])
        for width in widths:
            times = zip(FORMS, own["forms"][order][width], strict=True)
            forms = ", ".join(f"{form} {1e3 * seconds:.3f}" for form, seconds in times)
            report(name, f"width {width}, both {order}, beside cuSPARSE ({forms})", peer[width], own[order][width], 1.2)


def step_seconds(name: str, model: str, devices: list[str], *, through_python: bool = False) -> float:
    settings = ["train.epochs=12", "train.checkpoint_every=0", f"device={json.dumps(devices)}"]
    launcher = ["mpirun", "-np", str(len(devices)), "--bind-to", "none", "--oversubscribe"]
    output_of([*launcher, *(MODULE_PROGRAM if through_python else ["graft"]), "train", *job(name, model, *settings)])
    return float(last_run()["epoch_seconds"])


def step(name: str, model: str, *, in_all_ways: bool) -> None:
    pyg = json_of([sys.executable, HERE / "peer_single.py", "pyg", graph(name), f"--model={model}", PEERS_ON])
    alone = step_seconds(name, model, ["cuda"])
    report(name, f"{model} step, beside PyG", pyg["epoch_seconds"], alone, 2)
    if in_all_ways:
        mixed = step_seconds(name, model, ["cuda", "cpu", "cpu"])
        report(name, f"{model} step with two CPU ranks, beside the GPU alone", alone, mixed, 1 / 1.05)
        module = step_seconds(name, model, ["cuda"], through_python=True)
        report(name, f"{model} step through Python, beside the built-in model", alone, module, 1 / 1.15)
        attached = json_of([*MODULE_PROGRAM, "attach", *job(name, model, "train.epochs=12", "device=cuda")])
        report(name, f"{model} step attached, beside the built-in model", alone, attached["epoch_seconds"], 1 / 1.15)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["citation", "social", "products"])
    parser.add_argument("--parts", nargs="+", default=["aggregation", "step"], choices=["aggregation", "step"])
    parser.add_argument("--models", nargs="+", default=["gcn", "sage"])
    parser.add_argument("--widths", nargs="+", default=["40", "100", "256", "602"])
    parser.add_argument("--in-all-ways", action="store_true", help="also with CPU ranks, through Python, and attached")
    args = parser.parse_args()

    print("| graph | what | peer, ms | Graft, ms | ratio | target | |\n|---|---|---|---|---|---|---|", flush=True)
    for name in args.graphs:
        if "aggregation" in args.parts:
            aggregation(name, args.widths)
        for model in args.models if "step" in args.parts else ():
            step(name, model, in_all_ways=args.in_all_ways)


if __name__ == "__main__":
    main()
