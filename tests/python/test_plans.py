"""The plan changes the speed, and of the result only the rounding."""

import json

import numpy as np
import pytest
from support import NO_MIGRATION, ragged_cluster, random_graph

PLANS = [
    (2, []),
    (5, []),
    (3, [*NO_MIGRATION, "plan.mapping=equal", "plan.prune=false"]),
    (5, ["plan.replicate=false"]),
    (4, ["plan.partial_sums=false", "plan.mapping=flat"]),
    (3, ["cluster=measure", "plan.drop_ranks=true"]),
]


@pytest.mark.parametrize(("kind", "input_dropout", "density"), [("gcn", 0, 1), ("sage", 0.3, 1), ("gcn", 0.5, 0.05)])
def test_dropout_gives_the_same_run_on_any_plan(space, kind, input_dropout, density):
    space.use(random_graph(features=40, density=density))
    model = [f"model.type={kind}", f"model.input_dropout={input_dropout}"]
    alone = space.train(*model)
    for ranks, plan in PLANS:
        run = space.train(*model, *plan, ranks=ranks)
        np.testing.assert_allclose(run.losses, alone.losses, rtol=1e-4)
        assert run.summary["test_accuracy"] == pytest.approx(alone.summary["test_accuracy"], abs=0.02)


def test_the_mask_changes_with_the_epoch_and_the_seed(space):
    start = [f"model.init_from={space.train().weights}", "train.lr=0"]
    losses = space.train(*start).losses + space.train(*start, "train.seed=1").losses
    assert len(set(losses)) == 20
    assert len(set(space.train(*start, "model.dropout=0").losses)) == 1


@pytest.mark.parametrize(("ranks", "threads"), [(1, 3), (4, 2)])
def test_a_run_repeats_bit_for_bit(space, ranks, threads):
    space.use(random_graph(vertices=5000, features=40))
    first, second = (
        space.train("model.type=sage", "model.hidden=64", f"threads={threads}", ranks=ranks) for _ in range(2)
    )
    assert first.losses == second.losses
    assert first.weights.read_bytes() == second.weights.read_bytes()


def test_the_cluster_file_of_a_run_repeats_it_bit_for_bit(space):
    space.use(random_graph(vertices=3000))
    first = space.train("cluster=measure", "plan.adapt=false", ranks=3)
    weights, summary, measured = first.weights.read_bytes(), first.summary, (first.folder / "cluster.yaml").read_text()
    space.graft(
        "train", first.folder / "config.yaml", f"cluster={first.folder / 'cluster.yaml'}", "overwrite=true", ranks=3
    )
    assert first.summary["predicted_epoch_seconds"] == summary["predicted_epoch_seconds"]
    assert (first.weights.read_bytes(), (first.folder / "cluster.yaml").read_text()) == (weights, measured)

    space.train(f"output={first.folder}", "cluster=measure", "train.resume=true", "train.epochs=11")
    assert sorted(path.name for path in first.folder.glob("cluster*")) == ["cluster-000010.yaml", "cluster.yaml"]
    (first.folder / "cluster.yaml").write_text("mine")
    space.train(f"output={first.folder}", "cluster=measure", "overwrite=true")
    assert sorted(path.name for path in first.folder.glob("cluster*")) == ["cluster-000000.yaml", "cluster.yaml"]
    assert (first.folder / "cluster.yaml").read_text() == "mine"


def test_an_offline_plan_trains_as_one_made_at_start(space):
    space.graft("partition", space.config, "--out", "plan", space.cluster(4))
    offline, at_start = space.train("plan.path=plan", "cluster=measure", ranks=4), space.train(ranks=4)
    assert offline.weights.read_bytes() == at_start.weights.read_bytes()
    planned = json.loads((space.folder / "plan" / "plan.json").read_text())
    assert planned["predicted_epoch_seconds"] == offline.summary["predicted_epoch_seconds"] > 0
    assert "overwrite=true" in space.error("partition", space.config, "--out", "plan", space.cluster(2))


def test_a_plan_for_another_job_is_refused_naming_the_difference(space):
    space.graft("partition", space.config, "--out", "plan", space.cluster(2))
    assert "the number of ranks is 2 in the plan and 3 in this job" in space.refusal("plan.path=plan", ranks=3)
    for override, difference in [
        ("model.type=sage", "model.type is gcn in the plan and sage"),
        ("model.hidden=8", "model.hidden is 19 in the plan and 8"),
        ("model.layers=2", "model.layers is 3 in the plan and 2"),
        ("model.input_dropout=0.5", "model.input_dropout"),
        ("dataset.undirected=true", "the graph is 300 vertices"),
    ]:
        assert difference in space.refusal("plan.path=plan", override, ranks=2)
    shard = space.folder / "plan" / "shard-1.bin"
    shard.write_bytes(shard.read_bytes()[:-1])
    assert "shard-1.bin: the shard is truncated" in space.refusal("plan.path=plan", ranks=2)
    space.use({**space.graph, "train_mask": np.r_[False, space.graph["train_mask"][1:]]})
    assert "hash of the splits" in space.refusal("plan.path=plan", ranks=2)


def test_rank_0_writes_the_results_even_when_it_is_left_out(space):
    cluster = {"ranks": [{"dense_gflops": 0.001, "mbit": 0.01}, {"count": 2, "dense_gflops": 0.01, "mbit": 1000}]}
    run = space.train(f"cluster={space.write_yaml('far.yaml', cluster)}", "plan.drop_ranks=true", ranks=3)
    assert run.summary["ranks"][0]["owned"] == 0
    assert "left out" in run.stdout
    alone = space.train()
    np.testing.assert_allclose(run.losses, alone.losses, rtol=1e-4)
    first_losses = [space.train(f"model.init_from={source.weights}").losses[0] for source in (run, alone)]
    assert first_losses[0] == pytest.approx(first_losses[1], rel=1e-3)


def test_a_job_that_cannot_fit_is_refused_with_the_shortfall(space):
    cluster = ragged_cluster(2)
    for rank in cluster["ranks"]:
        rank["memory_mib"] = 50
    assert "MiB short" in space.refusal(f"cluster={space.write_yaml('small.yaml', cluster)}", ranks=2)


def test_a_profile_can_be_planned_for_and_trained_on(space):
    assert "Resource tree" in space.graft("profile", "--out", "measured.yaml", ranks=3).stdout
    space.graft("partition", space.config, "--out", "plan", "cluster=measured.yaml")
    assert len(space.train("plan.path=plan", ranks=3).summary["ranks"]) == 3
    assert "describes 3 ranks and the job has 2" in space.refusal("cluster=measured.yaml", ranks=2)
