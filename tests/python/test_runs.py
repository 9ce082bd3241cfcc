"""What a run writes and shows, and how it ends."""

import os
import pty
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from support import ROOT, real_dataset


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
    assert all(rank["peak_mib"] > 10 for rank in summary["ranks"])
    assert yaml.safe_load((run.folder / "config.yaml").read_text())["train"]["lr"] == 0.01
    for text in (
        "Resource tree",
        "replicas",
        "Predicted epoch time",
        "epoch 10/10",
        "test accuracy",
        "waiting for rows",
    ):
        assert text in run.stdout
    assert "\r" not in run.stdout
    assert "\033" not in run.stdout
    space.graft("train", run.folder / "config.yaml", "output=again", ranks=2)
    assert (space.folder / "again" / "model.safetensors").read_bytes() == run.weights.read_bytes()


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


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_rank_ends_the_job(space, blow):
    command = space.command(
        "train", space.config, space.cluster(3), "train.epochs=1000000", "comm.timeout_seconds=3", ranks=3
    )
    with subprocess.Popen(
        command, cwd=space.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as job:
        try:
            while job.poll() is None and not (space.folder / "runs" / "job" / "metrics.jsonl").exists():
                time.sleep(0.1)
            ranks = [
                int(pid)
                for path in Path(f"/proc/{job.pid}/task").glob("*/children")
                for pid in path.read_text().split()
            ]
            os.kill(ranks[1], blow)
            errors = job.communicate(timeout=60)[1]
        finally:
            job.terminate()
    assert job.returncode != 0
    assert blow == signal.SIGKILL or "has not answered" in errors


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
