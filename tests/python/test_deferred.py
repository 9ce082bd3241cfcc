"""Gradients that travel while the next forward pass runs change no bit."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import Run

MODELS = [
    ["model.type=gcn"],
    ["model.type=sage", "model.norm=batch", "train.schedule.type=cosine"],
    ["model.type=gat", "model.heads=2"],
    ["model.type=gin", "model.layers=4", "model.residual=true", "train.weight_decay=0.01"],
]


def plan_for_a_slow_link(space, ranks, keys):
    """The plan's overrides, and those of the same plan with nothing deferred."""
    cluster = {"ranks": [{"count": ranks, "dense_gflops": 0.2, "mbit": 0.3}]}
    for name in ("deferring", "plain"):
        space.graft(
            "partition", space.config, *keys, f"cluster={space.write_yaml('slow.yaml', cluster)}", "--out", name
        )
    path = space.folder / "plain" / "plan.json"
    plan = json.loads(path.read_text())
    path.write_text(json.dumps({**plan, "deferred_bytes": []}))
    if "model.type=gat" in keys:  # the planner defers nothing of it, so the runtime is told to defer all it can
        (space.folder / "deferring" / "plan.json").write_text(json.dumps({**plan, "deferred_bytes": [10**9] * 3}))
    else:
        assert plan["deferred_bytes"][0] == 0 < sum(plan["deferred_bytes"])
    return [*keys, "plan.path=deferring"], [*keys, "plan.path=plain"]


def expect_the_same(run, other):
    assert other.stderr == ""
    assert [(line["loss"], line.get("val_accuracy")) for line in run.metrics] == [
        (line["loss"], line.get("val_accuracy")) for line in other.metrics
    ]
    for name in ("model.safetensors", "best.safetensors"):
        np.testing.assert_equal(load_file(run.folder / name), load_file(other.folder / name))


@pytest.mark.parametrize("model", MODELS, ids=lambda keys: keys[0])
def test_a_run_is_the_same_with_and_without(space, model):
    deferring, plain = plan_for_a_slow_link(space, 2, [*model, "model.hidden=64", "train.eval_every=3"])
    expect_the_same(space.train(*deferring, ranks=2), space.train(*plain, ranks=2))


def test_a_checkpoint_has_nothing_of_the_forward_pass_that_had_begun(space):
    keys = ["model.norm=batch", "model.hidden=64", "train.eval_every=0", "train.checkpoint_every=7"]
    deferring, _ = plan_for_a_slow_link(space, 3, keys)
    whole = space.train(*deferring, ranks=3)
    np.testing.assert_allclose(whole.losses, space.train(*keys).losses, rtol=1e-3)

    broken = space.train(*deferring, ranks=3).folder
    for name in ("summary.json", "checkpoint-000010.bin"):
        (broken / name).unlink()
    assert "after epoch 7" in space.train(*deferring, f"output={broken}", "train.resume=true", ranks=3).stdout
    expect_the_same(Run(broken, "", ""), whole)


def test_on_the_emulated_gpu(space, monkeypatch):
    deferring, plain = plan_for_a_slow_link(space, 2, ["model.hidden=64", "train.eval_every=4"])
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "1")
    run = space.train(*deferring, "device=cuda", ranks=2)
    expect_the_same(run, space.train(*plain, "device=cuda", ranks=2))
