"""Train PyG's own models through the Python package, beside the built-in models and beside plain PyG."""

import itertools
import statistics
import sys

from common import MODULE_PROGRAM, Record, job, json_of, last_run, output_of, print_table, run_parts
from run_module import CONVOLUTIONS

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


def fused() -> None:
    """PyG's GCN and GraphSAGE: seconds an epoch, as the median of runs that take turns"""
    rows = []
    for name, model in itertools.product(["citation", "github"], ["gcn", "sage"]):
        runs = [[run(name, model)["epoch_seconds"] for run in (built_in, through_python)] for _ in range(REPEATS)]
        own, python = map(statistics.median, zip(*runs, strict=True))
        peer = plain(name, model)["epoch_seconds"]
        rows.append([name, model, own, python, python / own, peer, peer / python])
    print_table(["graph", "model", "built in", "through Python", "ratio", "plain PyG", "speed-up"], rows)


def unfused() -> None:
    """Convolutions on the edges, without pruning. Memory is the peak above the imports', on the fullest rank"""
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
    print_table(["convolution", "PyG s", "Graft s", "ratio", "PyG MiB", "1 rank MiB", "4 ranks MiB"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [fused, unfused])
