"""Train convolutions that compute on edges through the Python package, beside plain PyG."""

import sys

from common import MODULE_PROGRAM, Record, job, json_of, last_run, output_of, run_parts
from results import Table


def through_python(name: str, model: str, *overrides: str, ranks: int = 1) -> Record:
    launcher = ["mpirun", "-np", str(ranks), "--bind-to", "none", "--mca", "btl", "self,sm"] if ranks > 1 else []
    output_of([*launcher, *MODULE_PROGRAM, "train", *job(name, model, *overrides)])
    return last_run()


def plain(name: str, model: str) -> Record:
    return json_of([*MODULE_PROGRAM, "plain", *job(name, model)])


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
    run_parts(__doc__, [unfused])
