"""Stopping and going on, with nothing lost."""

import os
import shutil
import signal
import struct

import numpy as np
import pytest
from support import Run, checkpoint_epochs, epochs_logged, only_error, random_graph

ENDLESS = "train.epochs=1000000"
OUT = "output=out"


def resume(space, *overrides, ranks=1):
    run = space.train(OUT, "train.resume=true", *overrides, ranks=ranks)
    return Run(space.folder / "out", run.stdout, run.stderr)


def without_times(run):
    return [{key: value for key, value in line.items() if "seconds" not in key} for line in run.metrics]


def files_of(folder):
    return {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("model", [["model.norm=batch"], ["model.type=gat", "train.schedule.type=cosine"]])
def test_a_resumed_run_is_the_unbroken_one_on_any_ranks(space, model):
    settings = [*model, "train.checkpoint_every=6"]
    whole = space.train(*settings, ranks=2)
    assert checkpoint_epochs(whole.folder) == [6, 10]
    for ranks in (2, 1, 3):
        shutil.rmtree(space.folder / "out", ignore_errors=True)
        shutil.copytree(whole.folder, space.folder / "out")
        (space.folder / "out" / "checkpoint-000010.bin").unlink()
        with (space.folder / "out" / "metrics.jsonl").open("a") as metrics:
            metrics.write('{"epoch": 11, "lo')
        run = resume(space, *settings, ranks=ranks)
        assert "Resuming after epoch 6" in run.stdout
        assert [line["epoch"] for line in run.metrics] == list(range(1, 11))
        np.testing.assert_allclose(run.losses, whole.losses, rtol=1e-4)
        if ranks == 2:
            assert without_times(run) == without_times(whole)
            for name in ("model.safetensors", "best.safetensors"):
                assert (run.folder / name).read_bytes() == (whole.folder / name).read_bytes()


def test_a_checkpoint_does_not_grow_with_the_epochs_and_outlives_the_log(space):
    short, long = space.train(), space.train(OUT, "train.epochs=400")
    folder = space.folder / "out"
    assert (folder / "checkpoint-000400.bin").stat().st_size < 1.01 * (
        short.folder / "checkpoint-000010.bin"
    ).stat().st_size
    assert long.stderr == ""
    before = Run(folder, "", "").metrics
    assert resume(space, "train.epochs=401").metrics[:400] == before

    (folder / "metrics.jsonl").unlink()
    run = resume(space, "train.epochs=403")
    assert "metrics.jsonl lacks 400 of the earlier epochs" in run.stderr
    whole = space.train("train.epochs=403")
    assert (run.losses, run.summary["best_epoch"]) == (whole.losses[-3:], whole.summary["best_epoch"])


def test_early_stopping_counts_across_a_break_and_an_ended_run_stays_ended(space):
    whole = space.train("train.patience=6", "train.epochs=200")
    assert whole.summary["stopped_early"]
    space.train(OUT, "train.patience=6", f"train.epochs={whole.summary['epochs'] - 2}")
    for _ in range(2):
        run = resume(space, "train.patience=6", "train.epochs=200")
        assert without_times(run) == without_times(whole)
        assert run.summary["best_epoch"] == whole.summary["best_epoch"]


def test_resuming_an_ended_run_keeps_its_results(space):
    resume(space, "train.epochs=4", "train.trace_epochs=2")
    resume(space, "train.checkpoint_every=0", "train.trace_epochs=2")
    kept = {name: (space.folder / "out" / name).read_bytes() for name in ("trace.json", "model.safetensors")}
    assert b"backward" in kept["trace.json"]
    assert "Resuming after epoch 10" in resume(space, "train.checkpoint_every=0", "train.trace_epochs=2").stdout
    assert all((space.folder / "out" / name).read_bytes() == content for name, content in kept.items())


def test_a_rank_that_is_left_out_keeps_the_checkpoints(space):
    ranks = [{"dense_gflops": 0.001, "mbit": 0.01}, {"dense_gflops": 10, "mbit": 1000}]
    lopsided = [f"cluster={space.write_yaml('lopsided.yaml', {'ranks': ranks})}", "plan.drop_ranks=true"]
    resume(space, *lopsided, "train.epochs=4", ranks=2)
    run = resume(space, *lopsided, ranks=2)
    assert run.summary["ranks"][0]["owned"] == 0
    np.testing.assert_allclose(run.losses, space.train().losses, rtol=1e-4)


def test_targets_of_minus_one_outside_the_splits_stand_for_none(space):
    """Version 3 has them for a HeteroData's other types. Any other change of a target is refused."""
    graph, keys = space.graph, ["dataset.task=regression", "dataset.scale_targets=false"]
    is_unused = graph["test_mask"] & (np.arange(len(graph["y"])) % 2 == 0)
    graph = graph | {"test_mask": graph["test_mask"] & ~is_unused}
    space.use(graph | {"y": np.where(is_unused | graph["val_mask"], -1.0, graph["y"])})
    resume(space, *keys, "train.epochs=2")
    space.use(graph | {"y": np.where(is_unused, np.nan, np.where(graph["val_mask"], -1.0, graph["y"]))})
    assert "Resuming after epoch 2" in resume(space, *keys, "train.epochs=4").stdout
    space.use(graph | {"y": np.where(is_unused, np.nan, graph["y"])})
    assert "its labels are not those" in space.refusal(OUT, "train.resume=true", *keys)


def test_any_damage_falls_back_to_the_checkpoint_before(space):
    whole = space.train(OUT, "train.checkpoint_every=5")
    folder = space.folder / "out"
    losses, good = Run(folder, "", "").losses, (folder / "checkpoint-000010.bin").read_bytes()
    assert whole.stderr == ""
    assert struct.unpack("<8s8xQ", good[:24]) == (b"GRAFTCKP", 4)
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (0, 9, 16, len(good) // 2)]
    for damaged in [b"", good[:20], good[:-1], good + b"\0", *flipped]:
        (folder / "checkpoint-000010.bin").write_bytes(damaged)
        run = resume(space, "train.checkpoint_every=5")
        assert "checkpoint-000010.bin is damaged" in run.stderr
        assert run.losses == losses

    for path in folder.glob("checkpoint-*.bin"):
        path.write_bytes(good[:100])
    assert "no older one is whole" in space.refusal(OUT, "train.resume=true", ranks=2)


def test_another_model_or_dataset_is_refused_and_no_file_changes(space):
    space.train(OUT)
    before = files_of(space.folder / "out")
    again = [OUT, "train.resume=true", "train.epochs=20"]
    assert "train.resume=true" in space.refusal(OUT)
    assert "model.hidden is 19 in the checkpoint and 8" in space.refusal(*again, "model.hidden=8", ranks=2)
    assert "model.type" in space.refusal(*again, "model.type=sage")
    assert "raise that" in space.refusal(*again, "train.epochs=9")
    assert "its edges are not" in space.refusal(*again, "dataset.undirected=true", ranks=2)
    graph = random_graph()
    for name, part in {"x": "features", "y": "labels", "train_mask": "splits"}.items():
        changed = np.r_[False, graph[name][1:]] if part == "splits" else np.roll(graph[name], 1, axis=0)
        space.use({**graph, name: changed})
        assert f"its {part} are not" in space.refusal(*again)
    assert files_of(space.folder / "out") == before

    space.use(graph)
    assert "train.lr is 0.01 in the checkpoint" in resume(space, "train.epochs=11", "train.lr=0.02").stderr
    space.train(OUT, "overwrite=true", "train.epochs=2")
    assert checkpoint_epochs(space.folder / "out") == [2]


def test_the_least_change_of_a_number_is_noticed(space):
    resume(space, "train.epochs=2", f"train.seed={2**62}")
    warnings = resume(space, "train.epochs=3", f"train.seed={2**62 + 1}", "train.lr=0.010000000000000002").stderr
    assert f"train.seed is {2**62} in the checkpoint" in warnings
    assert "train.lr is 0.01 in the checkpoint" in warnings


def test_resuming_without_a_checkpoint_starts_anew_but_replaces_no_result(space):
    assert "starts at epoch 1" in resume(space, "train.checkpoint_every=0").stderr
    assert checkpoint_epochs(space.folder / "out") == []
    assert "overwrite=true" in space.refusal(OUT, "train.resume=true")


@pytest.mark.parametrize(("ranks", "how"), [(1, "launcher"), (3, "launcher"), (3, "one rank"), (2, "budget")])
def test_a_signal_or_a_budget_saves_and_stops(space, ranks, how):
    folder = space.folder / "out"
    settings = [OUT, "train.checkpoint_every=0", *(["train.max_seconds=1"] if how == "budget" else [])]
    with space.start(
        space.command("train", space.config, space.cluster(ranks), ENDLESS, *settings, ranks=ranks)
    ) as job:
        job.wait_until(lambda: epochs_logged(folder) > 0)
        if how != "budget":
            assert "another run is writing" in space.refusal(OUT, "train.resume=true")
            os.kill(job.process.pid if how == "launcher" else job.ranks[-1], signal.SIGUSR1)
        assert job.wait() == 0
    done = epochs_logged(folder)
    assert f"Saved and stopped after epoch {done}" in job.stdout
    assert checkpoint_epochs(folder) == [done]
    assert not (folder / "summary.json").exists()
    more = f"train.epochs={done + 3}"
    assert resume(space, more, ranks=ranks).losses == space.train(more, ranks=ranks).losses


@pytest.mark.parametrize("cause", ["full disk", "divergence"])
def test_a_good_checkpoint_comes_to_no_harm(space, cause):
    space.train(OUT)
    folder = space.folder / "out"
    good = (folder / "checkpoint-000010.bin").read_bytes()
    if cause == "full disk":
        (folder / "checkpoint-000011.bin.partial").symlink_to("/dev/full")
    settings = [OUT, "train.resume=true", "train.epochs=20", "train.checkpoint_every=1"]
    rate = ["train.lr=1e30"] if cause == "divergence" else []
    message = only_error(space.graft("train", space.config, space.cluster(2), *settings, *rate, ranks=2, status=1))
    assert ("lower train.lr" if rate else "No space left") in message
    assert checkpoint_epochs(folder) == [10]
    assert (folder / "checkpoint-000010.bin").read_bytes() == good
    np.testing.assert_allclose(resume(space, *settings).losses, space.train("train.epochs=20").losses, rtol=1e-3)


def test_an_interrupted_import_or_partition_leaves_nothing_that_looks_complete(space):
    big = ["dataset.path=", "dataset.generate.vertices=400000"]
    with space.start(space.command("import", space.config, "--out", "imported", *big)) as job:
        job.wait_until(lambda: list(space.folder.glob("imported*/*")))
        job.process.kill()
    assert not (space.folder / "imported").exists()

    plan = ["partition", space.config, "--out", "plan", "overwrite=true", "--parts", "2"]
    space.graft(*plan)
    before = files_of(space.folder / "plan")
    space.call(["prlimit", "--fsize=500", "--core=0", *space.command(*plan)], status=1)
    assert files_of(space.folder / "plan") == before
    assert space.train("plan.path=plan", ranks=2).summary["epochs"] == 10
