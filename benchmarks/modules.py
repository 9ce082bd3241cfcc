"""Train PyG's own models through the Python package, beside the built-in models and beside plain PyG."""

import itertools
import statistics
import sys
from collections.abc import Sequence

from common import MODULE_PROGRAM, Record, job, json_of, last_run, output_of, run_parts
from results import Table

REPEATS = 3


def through_python(name: str, model: str, *overrides: str, ranks: int = 1) -> Record:
    launcher = ["mpirun", "-np", str(ranks), "--bind-to", "none", "--mca", "btl", "self,sm"] if ranks > 1 else []
    output_of([*launcher, *MODULE_PROGRAM, "train", *job(name, model, *overrides)])
    return last_run()


def built_in(name: str, model: str) -> Record:
    output_of(["graft", "train", *job(name, model)])
    return last_run()


def plain(name: str, model: str) -> Record:
    return json_of([*MODULE_PROGRAM, "plain", *job(name, model)])


def fused(graphs: Sequence[str] = ("citation", "github"), *, with_plain_pyg: bool = True) -> Table:
    """PyG's GCN and GraphSAGE: seconds an epoch, as the median of runs that take turns"""
    rows, ratios = [], []
    for name, model in itertools.product(graphs, ["gcn", "sage"]):
        runs = [[run(name, model)["epoch_seconds"] for run in (built_in, through_python)] for _ in range(REPEATS)]
        own, python = map(statistics.median, zip(*runs, strict=True))
        ratios.append(python / own)
        rows.append([name, model.upper(), own, python, ratios[-1]])
        if with_plain_pyg:
            peer = plain(name, model)["epoch_seconds"]
            rows[-1] += [peer, peer / python]
    header = ["Graph", "Model", "Built in, s", "Through Python, s", "Ratio"]
    return Table(
        [*header, "Plain PyG, s", "Speed-up"] if with_plain_pyg else header,
        rows,
        f"The geometric mean of the ratios is {statistics.geometric_mean(ratios):.2f}.",
    )


def unfused() -> Table:
    """Convolutions on the edges, without pruning. Memory is the peak above the imports', on the fullest rank"""
    from run_module import CONVOLUTIONS  # here, as it loads PyTorch, which would raise the peaks of page.py's children

    command = "import graft, torch_geometric, resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    idle = int(output_of([sys.executable, "-c", command])) / 1024
    keys = "train.epochs=3", "plan.prune=false", "plan.drop_ranks=false", "plan.replicate=false"
    rows = []
    for model in CONVOLUTIONS:
        peer = plain("github", model)
        alone, four = (through_python("github", model, *keys, ranks=ranks) for ranks in (1, 4))
        seconds = peer["epoch_seconds"], alone["epoch_seconds"]
        peaks = [peer["peak_mib"], *(max(rank["peak_mib"] for rank in run["ranks"]) for run in (alone, four))]
        rows.append([model, *seconds, seconds[1] / seconds[0], *(round(peak - idle) for peak in peaks)])
    return Table(["convolution", "PyG s", "Graft s", "ratio", "PyG MiB", "1 rank MiB", "4 ranks MiB"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [fused, unfused])
