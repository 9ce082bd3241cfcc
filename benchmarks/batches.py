"""Train in batches: the time to an accuracy beside DGL's samplers, memory, accuracy, scaling, and few predictions."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from accuracy import GRAPHS
from clusters import cluster_file, run_graft
from common import DATASETS, DGL_PYTHON, HERE, WORK, Record, graph, job, json_of, last_run, output_of, run_parts
from links import EXAMPLES, OUTPUT
from results import Table, percentages
from traffic import named

CHECK_EVERY = 10  # updates
BATCHES = ["train.batch_size=1024", "train.fanout=[15,10,5]", "train.lr=0.01"]
SHORT_EPOCHS = [*BATCHES, f"train.updates_per_epoch={CHECK_EVERY}", "train.checkpoint_every=0"]
# The validation accuracy to reach, and the most epochs that Graft gets for it.
GOALS = {"real-facebook": (0.94, 40), "catalog": (0.96, 7), "big-catalog": (0.96, 5)}
SEEDS = range(3)


def time_to_goal(name: str, seed: int) -> tuple[float, int]:
    """Graft's seconds of training, and its updates."""
    goal, epochs = GOALS[name]
    keys = [*SHORT_EPOCHS, f"train.epochs={epochs}", "train.eval_every=1", f"train.seed={seed}"]
    output_of(["graft", "train", *job(name, "sage", *keys)])
    lines = last_run()["metrics"]
    reached = next((line["epoch"] for line in lines if line["val_accuracy"] >= goal), None)
    if reached is None:
        sys.exit(f"Graft has not reached {goal} on {name} in {epochs * CHECK_EVERY} updates")
    return sum(line["train_seconds"] for line in lines[:reached]), reached * CHECK_EVERY


def sample(name: str, sampler: str, seed: int, first_check: int = 0) -> Record:
    """The peer's run, with the seconds that its whole command takes if it validates only once."""
    start = time.perf_counter()
    options = [f"--sampler={sampler}", f"--target={GOALS[name][0]}", f"--seed={seed}", f"--first-check={first_check}"]
    run = json_of([DGL_PYTHON, HERE / "peer_sampled.py", graph(name), "--lr=0.01", "--seconds=300", *options])
    if first_check > 0 and len(run["curve"]) == 1:  # it may have got there sooner
        return sample(name, sampler, seed, first_check - CHECK_EVERY)
    return run | {"whole": time.perf_counter() - start - (len(run["curve"]) - 1) * run["validation_seconds"]}


def whole_command(name: str, updates: int) -> tuple[float, float, float]:
    """Its seconds with one validation, and its peak GiB before that and with it."""
    epochs, lines = updates // CHECK_EVERY, WORK / "run" / "metrics.jsonl"
    lines.unlink(missing_ok=True)
    start, training_kib = time.perf_counter(), 0
    arguments = job(name, "sage", *SHORT_EPOCHS, f"train.epochs={epochs}")
    with subprocess.Popen(["graft", "train", *arguments], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (lines.exists() and lines.read_text().count("\n") >= epochs - 1):
            training_kib = int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
            time.sleep(0.1)
    return time.perf_counter() - start, training_kib / 2**20, last_run()["ranks"][0]["peak_mib"] / 1024


def sooner(seeds_on_largest: int = len(SEEDS)) -> Table:
    """Seconds of training until the validation accuracy is reached, by the median of the seeds"""
    rows, summary = [], ""
    for name in GOALS:
        seeds = SEEDS[:seeds_on_largest] if name == "big-catalog" else SEEDS
        own = [time_to_goal(name, seed) for seed in seeds]
        seconds, updates = statistics.median(run[0] for run in own), statistics.median_low(run[1] for run in own)
        # A validation of the largest graph takes the peer most of a minute, so it starts with them later.
        first_check = updates if name == "big-catalog" else 0
        of_first_seed = {sampler: sample(name, sampler, SEEDS[0], first_check) for sampler in ("labor", "neighbor")}
        sampler = min(of_first_seed, key=lambda one: float(of_first_seed[one]["seconds"]))
        runs = [of_first_seed[sampler], *(sample(name, sampler, seed, first_check) for seed in seeds[1:])]
        peer, peer_updates = (
            statistics.median(values)
            for values in zip(*((run["seconds"], run["curve"][-1][0]) for run in runs), strict=True)
        )
        rows.append(
            [name, f"{GOALS[name][0]:.0%}", f"`{sampler}`", peer, peer_updates, seconds, updates, peer / seconds]
        )
        print(f"  {rows[-1]}", flush=True)
        if name == "big-catalog":
            whole, training, peak = whole_command(name, updates)
            summary = (
                f"On {name} the whole command, with set-up and one validation, takes {whole:.0f} s, and the peer's "
                f"{statistics.median(run['whole'] for run in runs):.0f} s. Graft's peak is {training:.2f} GiB until "
                f"the validation, and {peak:.1f} GiB with it."
            )
    return Table(
        ["Graph", "Accuracy", "Sampler", "DGL, s", "Updates", "Graft, s", "Updates", "Speed-up"], rows, summary
    )


def final_accuracy() -> Table:
    """GraphSAGE's test accuracy after 300 updates, over five seeds"""
    rows = []
    for name, size in (("facebook", 1024), ("pubmed", 20), ("tolokers", 1024)):
        keys = ["model.type=sage", "model.layers=3", "dataset.undirected=true", "train.metrics=[accuracy]", *OUTPUT]
        keys += ["train.epochs=60", "train.updates_per_epoch=5", "train.checkpoint_every=0"]
        row = [name]
        for batches in ([], [*BATCHES, f"train.batch_size={size}"]):
            shares = []
            for seed in range(5):
                output_of(["graft", "train", DATASETS / GRAPHS[name], *keys, *batches, f"train.seed={seed}"])
                shares.append(last_run()["test_accuracy"])
            row.append(percentages(shares))
        rows.append(row)
    return Table(["Graph", "Whole graph, %", "Batches, %"], rows)


def hosts() -> Table:
    """Seconds for ten updates on catalog, on the hosts of `even`. Needs root"""
    rows = []
    with named("even") as bed:
        for size in (1024, 4096):
            arguments = job("catalog", "sage", *SHORT_EPOCHS, f"train.batch_size={size}", "train.epochs=3")
            one, four = (run_graft(bed, arguments, cluster_file(bed, part), part) for part in ((0,), (0, 1, 2, 3)))
            rows.append([size, one["seconds"], four["seconds"], four["predicted"], one["seconds"] / four["seconds"]])
    return Table(["Batch", "One host", "Four", "Predicted", "Speed-up"], rows)


def lightgcn() -> Table:
    """LightGCN on lastfm, in batches of 2,048. The published NDCG@20 is 0.243"""
    peer = json_of([sys.executable, HERE / "peer_links.py", "lightgcn", DATASETS / "lastfm"])["seconds"]
    output_of(["graft", "train", EXAMPLES / "lastfm.yaml", f"dataset.path={DATASETS / 'lastfm'}", *OUTPUT])
    run = last_run()
    row = [f"{run['test_ndcg@20']:.3f}", run["best_epoch"], peer, run["epoch_seconds"], peer / run["epoch_seconds"]]
    return Table(["Test NDCG@20", "At epoch", "An epoch in PyG, s", "In Graft, s", "Speed-up"], [row])


def few_vertices() -> Table:
    """Seconds to score vertices of big-catalog from a loaded GraphSAGE"""
    import torch  # here, as it would raise the peaks of page.py's children

    import graft

    rows = []
    for layers in (2, 3):
        keys = [*SHORT_EPOCHS, "train.epochs=1", f"model.layers={layers}", "plan.cache=true"]
        output_of(["graft", "train", *job("big-catalog", "sage", *keys)])
        with graft.Predictor(WORK / "run") as predictor:

            def seconds_for(vertices: torch.Tensor | None, predictor: graft.Predictor = predictor) -> float:
                start = time.perf_counter()
                predictor(vertices)
                return time.perf_counter() - start

            few = statistics.median(seconds_for(torch.randint(predictor.num_vertices, (100,))) for _ in range(9))
            every = min(seconds_for(None) for _ in range(2))
        rows.append([layers, every, few, every / few])
    return Table(["Layers", "All, s", "100 at random, s", "Speed-up"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [sooner, final_accuracy, hosts, lightgcn, few_vertices])
