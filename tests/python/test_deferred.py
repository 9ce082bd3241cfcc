"""Gradients that travel while they are formed, or while the next forward pass runs, change no bit."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import Run

MODELS = [
    ["model.type=gcn"],
    ["model.type=sage", "model.input_dropout=0.3", "plan.replicate=false"],
    ["model.type=sage", "model.norm=batch", "train.schedule.type=cosine"],
    ["model.type=gat", "model.heads=2"],
    ["model.type=gin", "model.layers=4", "model.residual=true", "train.weight_decay=0.01"],
]


def plan_for_a_slow_link(space, ranks, keys):
    """The overrides for a plan that streams every step and defers, and for the same plan without either."""
    cluster = {"ranks": [{"count": ranks, "dense_gflops": 0.2, "mbit": 0.3}]}
    for name in ("deferring", "plain"):
        space.graft(
            "partition", space.config, *keys, f"cluster={space.write_yaml('slow.yaml', cluster)}", "--out", name
        )
    path = space.folder / "plain" / "plan.json"
    plan = json.loads(path.read_text())
    path.write_text(json.dumps({**plan, "deferred_bytes": [], "streamed_steps": []}))
    if {"model.type=gat", "model.type=mixed", "model.type=frozen"} & set(
        keys
    ):  # the planner defers nothing of these, so all is tried
        plan["deferred_bytes"] = [0, 10**9, 10**9]
    assert plan["deferred_bytes"][0] == 0 < sum(plan["deferred_bytes"])
    (space.folder / "deferring" / "plan.json").write_text(json.dumps({**plan, "streamed_steps": [0, 1, 2, 3]}))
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


@pytest.mark.parametrize("model", ["mixed", "frozen"])
def test_a_weight_that_is_used_twice_or_detached_gets_autograds_gradient(space, model):
    space.program = "custom_graft"
    streaming, plain = plan_for_a_slow_link(space, 2, [f"model.type={model}", "model.hidden=64"])
    expect_the_same(space.train(*streaming, ranks=2), space.train(*plain, ranks=2))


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
