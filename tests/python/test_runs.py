"""What a run writes and shows, and how it ends."""

import os
import pty
import re
import statistics
import subprocess

import numpy as np
import pytest
import yaml
from support import ROOT, Run, only_error, real_dataset


def test_the_files_of_a_run(space):
    run = space.train("train.eval_every=3", ranks=2)
    assert [line["epoch"] for line in run.metrics] == list(range(1, 11))
    evaluated = [line for line in run.metrics if "val_accuracy" in line]
    assert [line["epoch"] for line in evaluated] == [3, 6, 9, 10]
    summary = run.summary
    assert summary["test_accuracy"] == max(evaluated, key=lambda line: line["val_accuracy"])["test_accuracy"]
    assert summary["epoch_seconds"] == statistics.median(line["train_seconds"] for line in run.metrics[1:])
    assert summary["setup_seconds"] > 0
    assert sum(rank["owned"] for rank in summary["ranks"]) == 300
    # A weight of 36 MiB comes with its gradient and Adam's two moments.
    wide = space.train("model.hidden=3072", "train.epochs=2", ranks=2).summary
    for rank, wide_rank in zip(summary["ranks"], wide["ranks"], strict=True):
        assert 10 < rank["peak_mib"] < wide_rank["peak_mib"] - 4 * 36
    assert yaml.safe_load((run.folder / "config.yaml").read_text())["train"]["lr"] == 0.01
    for text in (
        "Resource tree",
        "replicas",
        "Predicted epoch time",
        "epoch 10/10",
        "val accuracy",
        "test accuracy",
        "waiting for rows",
    ):
        assert text in run.stdout
    assert "\r" not in run.stdout
    assert "\033" not in run.stdout
    space.graft("train", run.folder / "config.yaml", "output=again", ranks=2)
    assert (space.folder / "again" / "model.safetensors").read_bytes() == run.weights.read_bytes()


def test_the_report_has_one_time_for_an_epoch(space):
    def milliseconds(text):
        number, unit = text.split()
        return float(number) * {"s": 1000, "ms": 1}.get(unit, 0.001)

    run = space.train("train.epochs=4", ranks=2)
    report = (run.folder / "report.html").read_text()
    time = r"([\d.]+ \S?s)\b"
    said = re.findall(f"(?:measured: |an epoch of ){time}", report)
    assert len(said) == 2 and said[0] == said[1]
    sums = [milliseconds(a) + milliseconds(b) for a, b in re.findall(rf"{time} \+ {time}", report)]
    # Each of the three figures is rounded, to 0.1 ms or from a second on to 10 ms.
    rounding = 0.05 if said[0].endswith("ms") else 5
    assert sums == pytest.approx([milliseconds(said[0])] * 2, abs=3.01 * rounding)


def test_results_are_overwritten_only_when_asked(space):
    run = space.train()
    before = {path: path.read_bytes() for path in run.folder.iterdir()}
    assert "overwrite=true" in space.refusal(f"output={run.folder}", ranks=2)
    assert "hiden" in space.refusal(f"output={run.folder}", "overwrite=true", "model.hiden=1")
    assert "nowhere" in space.refusal(f"output={run.folder}", "overwrite=true", "dataset.path=nowhere")
    assert {path: path.read_bytes() for path in run.folder.iterdir()} == before
    space.train(f"output={run.folder}", "overwrite=true", "train.epochs=1", f"model.init_from={run.weights}")
    assert len(run.metrics) == 1


def test_no_command_replaces_a_file_of_the_users(space):
    own = space.config.rename(space.folder / "config.yaml")
    before = own.read_bytes()
    assert "a folder of its own" in space.error("train", own, "output=.", "overwrite=true")
    assert "--overwrite" in space.error("profile", "--out", own, ranks=2)
    assert own.read_bytes() == before


def test_predict_refuses_scores_that_are_not_finite(space):
    weights = space.train("train.epochs=1", "train.lr=1e30").weights
    assert "not finite" in space.error("predict", space.config, f"model.init_from={weights}")


def test_offline_commands_speak_once_under_mpirun(space):
    assert "needs a cluster file" in space.error("partition", space.config, "--out", "plan", ranks=3)
    assert "trian" in space.graft("trian", space.config, status=2).stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_terminal_gets_a_progress_bar(space, ranks):
    screen, terminal = pty.openpty()
    subprocess.run(
        space.command("train", space.config, space.cluster(ranks), ranks=ranks),
        cwd=space.folder,
        stdout=terminal,
        check=True,
    )
    shown = b""
    while b"Results are in" not in shown:
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert b"\r[####################] 10/10" in shown


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_rank_bound_to_one_core_gets_a_warning_and_one_thread(space):
    train = ["graft", "train", space.config, space.cluster(1), "overwrite=true"]
    bound = space.call(["mpirun", "-np", "1", "--bind-to", "hwthread", *train])
    assert "--bind-to none" in bound.stderr
    assert yaml.safe_load((space.folder / "runs" / "job" / "summary.json").read_text())["ranks"][0]["threads"] == 1
    assert "--bind-to none" not in space.call(["mpirun", "-np", "1", "--bind-to", "none", *train]).stderr


def test_a_loss_that_is_not_finite_stops_the_run(space):
    assert "lower train.lr" in space.error("train", space.config, space.cluster(2), "train.lr=1e30", ranks=2, status=1)


def test_ranks_that_were_started_differently_are_refused(space):
    first = ["train", space.config, space.cluster(2)]

    def with_second(*second, status=2):
        return space.call(
            [*space.command(*first, ranks=2)[:3], "1", "graft", *first, ":", "-np", "1", "graft", *second], status
        )

    assert "rank 1: train.lr is 0.5 here and 0.01 on rank 0" in only_error(with_second(*first, "train.lr=0.5"))
    assert "model.hidden is 7 here" in only_error(with_second("train", "not-on-this-host.yaml", "model.hidden=7"))
    assert "rank 1 runs predict of Graft" in only_error(with_second("predict", *first[1:]))
    with_second("train", "not-on-this-host.yaml", "threads=3", status=0)
    assert Run(space.folder / "runs" / "job", "", "").summary["ranks"][1]["threads"] == 3


@pytest.mark.parametrize("islands", ["mpi", "gloo", "none"])
def test_any_island_library_gives_the_same_losses(space, islands):
    np.testing.assert_allclose(space.train(f"comm.islands={islands}", ranks=4).losses, space.train().losses, rtol=1e-4)


def test_bench_times_every_way(space):
    text = space.graft("bench", "--megabytes", "0.1", space.cluster(4), "comm.planes=lo", ranks=4).stdout
    assert all(f"\n{way}  " in text for way in ("graft", "graft on lo", "flat Gloo", "flat MPI"))
    assert "no IPv4 address there" in space.error("bench", "comm.planes=[lo, nowhere0]", ranks=2)


def test_a_fabric_is_planned_for_and_trained_on(space):
    ranks = [{"count": 4, "dense_gflops": 0.02}]
    fabric = space.write_yaml("fabric.yaml", {"fabric": {"preset": "hpn", "rails": 2}, "ranks": ranks})
    text = space.graft("partition", space.config, "--out", "plan", f"cluster={fabric}").stdout
    assert "simulated" in text
    assert "Without the cable on port 0" in text
    np.testing.assert_allclose(space.train("plan.path=plan", ranks=4).losses, space.train().losses, rtol=1e-4)


def test_the_generated_graph_is_learnable(space):
    space.graft("generate", "--out", "generated", "--vertices", "3000")
    assert space.train("dataset.path=generated", "train.epochs=40").summary["test_accuracy"] > 0.9


@pytest.mark.parametrize(("name", "published"), [("cora", 0.815), ("citeseer", 0.703), ("pubmed", 0.790)])
def test_gcn_reaches_the_published_accuracy(space, name, published):
    space.config = ROOT / "examples" / "cora.yaml"
    dataset = f"dataset.path={real_dataset(f'planetoid/{name}.npz')}"
    accuracies = [space.train(dataset, f"train.seed={seed}").summary["test_accuracy"] for seed in range(5)]
    print(name, statistics.mean(accuracies))
    assert statistics.mean(accuracies) >= published - 0.015
