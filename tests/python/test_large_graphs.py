"""Training in less memory, and starting sooner from the cache."""

import os
import shutil
from pathlib import Path

import pytest
from support import Run, random_graph, with_weights

CACHED = "This plan is from an earlier job"


@pytest.mark.parametrize(
    ("kind", "ranks", "device"),
    [("gcn", 1, "cpu"), ("sage", 3, "cpu"), ("gcn", 2, "cpu"), ("gat", 1, "cpu"), ("sage", 2, "cuda")],
)
def test_saving_memory_changes_no_bit(space, monkeypatch, kind, ranks, device):
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    space.use(with_weights(random_graph(vertices=900)))
    plan = [f"model.type={kind}", "model.layers=4", "model.hidden=40", "model.dropout=0.3", f"device={device}"]
    plan += ["plan.replicate=false", "plan.mapping=equal", "train.epochs=3"]
    expected = space.train(*plan, ranks=ranks)
    assert "To save memory" not in expected.stdout

    for recompute in ("true", "false"):
        run = space.train(*plan, f"plan.recompute={recompute}", "plan.offload=true", ranks=ranks)
        assert (run.losses, run.summary["val_accuracy"]) == (expected.losses, expected.summary["val_accuracy"])
        assert run.summary["recomputes"] == (recompute == "true" and kind != "gat")
        assert run.summary["offloading_ranks"] == ranks
        assert "offload their saved activations" in (run.folder / "report.html").read_text()


def test_a_temporary_folder_that_takes_no_files_is_named(space):
    space.use(random_graph(vertices=3000))
    command = space.command("train", space.config, "output=refused", "plan.offload=true")
    result = space.call(["env", "TMPDIR=/proc", "OMPI_MCA_orte_tmpdir_base=/tmp", *command], status=2)
    assert "set TMPDIR to a folder with more room" in result.stderr


def cache():
    return Path(os.environ["XDG_CACHE_HOME"]) / "graft" / "plans"


def entries(kind):
    return list(cache().glob(f"{kind}-*"))


def test_a_repeated_run_a_resume_and_a_prediction_use_the_cache(space):
    first = space.train("plan.cache=true", "train.epochs=4", ranks=3)
    again = space.train("plan.cache=true", "train.epochs=4", "train.lr=0.01", ranks=3)
    assert (CACHED in first.stdout, CACHED in again.stdout) == (False, True)
    assert again.losses[0] == first.losses[0]

    resumed = space.train("plan.cache=true", f"output={first.folder}", "train.resume=true", "train.epochs=6", ranks=3)
    assert CACHED in resumed.stdout
    assert Run(first.folder, "", "").losses == space.train("train.epochs=6", ranks=3).losses

    predictions = [space.predict(first.folder / "best.safetensors", "plan.cache=true", ranks=3) for _ in range(2)]
    assert CACHED in predictions[1].stdout
    assert predictions[0].predictions == predictions[1].predictions
    assert (len(entries("order")), len(entries("plan"))) == (1, 2)


def test_another_graph_model_or_option_gets_its_own_plan(space):
    space.train()
    assert not cache().exists()  # the graph is small
    space.train("plan.cache=true")
    for change in ("model.hidden=9", "model.type=sage", "plan.prune=false", "dataset.undirected=true"):
        assert CACHED not in space.train("plan.cache=true", change).stdout
    space.use({**space.graph, "train_mask": space.graph["val_mask"], "val_mask": space.graph["train_mask"]})
    assert CACHED not in space.train("plan.cache=true").stdout


def test_a_damaged_missing_or_unwritable_cache_costs_only_time(space):
    expected = space.train("plan.cache=true", ranks=2).losses

    def expect_a_fresh_plan():
        run = space.train("plan.cache=true", ranks=2)
        assert (run.losses, run.stderr, CACHED in run.stdout) == (expected, "", False)

    for pattern in ("*/*.bin", "*/plan.json"):
        for path in cache().glob(pattern):
            content = bytearray(path.read_bytes())
            content[0] ^= 1
            path.write_bytes(content)
        expect_a_fresh_plan()
    assert CACHED in space.train("plan.cache=true", ranks=2).stdout
    shutil.rmtree(cache())
    cache().write_text("not a folder")
    expect_a_fresh_plan()
