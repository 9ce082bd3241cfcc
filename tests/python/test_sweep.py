"""graft sweep."""

import csv
import shutil
import signal

import numpy as np
import pytest
from support import Run, epochs_logged

GRID = ["model.type=[mlp, gcn]", "train.lr=[0.05, 0.001]", "train.seed=[0, 1]"]


def sweep(space, *overrides, ranks=1):
    return space.graft("sweep", space.config, space.cluster(ranks), "output=sweep", *overrides, ranks=ranks).stdout


def rows_of(space, name):
    with (space.folder / "sweep" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_runs_are_those_of_train_and_are_ranked_on_validation(space):
    assert "Readings of the data: 1. Plans: 2." in sweep(space, *GRID, ranks=3)
    runs, settings = rows_of(space, "runs.csv"), rows_of(space, "sweep.csv")
    assert (len(runs), len(settings)) == (8, 4)
    alone = space.train(*(f"{key}={runs[-1][key]}" for key in ("model.type", "train.lr", "train.seed")))
    np.testing.assert_allclose(Run(space.folder / "sweep" / runs[-1]["folder"], "", "").losses, alone.losses, rtol=1e-3)

    means = [float(setting["val_accuracy_mean"]) for setting in settings]
    assert means == sorted(means, reverse=True)
    for setting in settings:
        own = [run for run in runs if all(run[key] == setting[key] for key in ("model.type", "train.lr"))]
        values = [float(run["test_accuracy"]) for run in own]
        assert float(setting["test_accuracy_mean"]) == pytest.approx(np.mean(values))
        assert float(setting["test_accuracy_std"]) == pytest.approx(np.std(values, ddof=1), abs=1e-8)


def test_it_repeats_only_what_is_missing_and_refuses_other_settings(space):
    sweep(space, *GRID)
    before = rows_of(space, "sweep.csv")
    shutil.rmtree(space.folder / "sweep" / rows_of(space, "runs.csv")[2]["folder"])
    assert "Runs: 1 now and 7 before" in sweep(space, *GRID)
    assert rows_of(space, "sweep.csv") == before
    assert "Runs: 4 now and 8 before" in sweep(space, *GRID, "train.seed=[0, 1, 2]")
    assert "model.hidden was 19" in space.error("sweep", space.config, "output=sweep", *GRID, "model.hidden=4", ranks=2)
    assert "Runs: 8 now and 0 before" in sweep(space, *GRID, "model.hidden=4", "overwrite=true")


def test_a_stopped_sweep_goes_on_in_the_middle_of_a_run(space):
    keys = ["train.seed=[0, 1]", "train.epochs=1500", "train.eval_every=100"]
    second = space.folder / "sweep" / "train.seed=1"
    with space.start(space.command("sweep", space.config, "output=sweep", *keys)) as job:
        job.wait_until(lambda: epochs_logged(second) > 2)
        job.process.send_signal(signal.SIGINT)
        assert job.wait() == 130
    assert "Resuming after epoch" in sweep(space, *keys)
    assert Run(second, "", "").losses == space.train(*keys[1:], "train.seed=1").losses


def test_splits_from_the_yaml_file_and_a_run_that_diverges(space):
    for split in ("train", "val", "test"):
        (space.folder / "graph" / f"{split}_mask.npy").unlink()
    lists = {"dataset.split.seed": [1, 2], "train": {"lr": [1e30, 0.01]}}
    space.config = space.write_yaml(
        "sweep.yaml", {"dataset": {"path": "graph"}, "train": {"epochs": 5}, "sweep": lists}
    )
    assert "Readings of the data: 1" in sweep(space, ranks=2)
    assert [(row["runs"], row["diverged"]) for row in rows_of(space, "sweep.csv")] == [("2", "0"), ("0", "2")]
    alone = space.train("dataset.split.seed=2")
    swept = Run(space.folder / "sweep" / "dataset.split.seed=2,train.lr=0.01", "", "")
    np.testing.assert_allclose(swept.losses, alone.losses, rtol=1e-3)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.lr=0.1", "nothing to sweep"),
        ("train.lr=[0.1, fast]", "'fast'"),
        ("trian.lr=[1, 2]", "trian"),
        ("model.type=[gcn, gnc]", "'gnc'"),
    ],
)
def test_bad_lists_are_refused_before_any_run(space, override, message):
    assert message in space.error("sweep", space.config, "output=sweep", override, ranks=2)
    assert not (space.folder / "sweep").exists()
