"""What crosses a slow link: rows without their zeros, partial results of attention, and compressed numbers."""

import json

import numpy as np
import pytest
from support import Run, random_graph, with_edge_features, with_relations

SITES = {"ranks": [{"count": 4, "dense_gflops": 100, "mbit": 1000}], "uplinks": [{"ranks": [1, 3], "mbit": 1}]}
DEEP = ["model.layers=5", "model.norm=batch", "model.linear_residual=true"]


def with_hubs(graph):
    """Ten vertices have edges from and to a third of all others."""
    hubs, others = np.meshgrid(np.arange(10), np.arange(0, len(graph["x"]), 3))
    spokes = np.stack([hubs.ravel(), (others + hubs).ravel() % len(graph["x"])])
    return {**graph, "edge_index": np.concatenate([graph["edge_index"], spokes, spokes[::-1]], axis=1)}


@pytest.fixture
def sites(space):
    space.use(with_hubs(random_graph()))
    return [f"cluster={space.write_yaml('sites.yaml', SITES)}", "plan.replicate=false", "model.hidden=64"]


def planned(space, *keys):
    space.graft("partition", space.config, *keys, "--out", "plan", "overwrite=true")
    return json.loads((space.folder / "plan" / "plan.json").read_text())


def uplink_bytes(plan):
    return sum(link["bytes"] for link in plan["links"] if "uplink" in link["name"])


@pytest.mark.parametrize(
    ("model", "prepare"),
    [
        (["model.type=gat", "model.heads=4"], dict),
        (["model.type=gatv2", "model.heads=2"], with_edge_features),
        (["model.type=sage", "model.aggr=max"], dict),
        (["model.type=gat", "model.heads=2"], with_relations),
    ],
    ids=["gat", "gatv2", "max", "gat by relation"],
)
def test_steps_on_edges_have_partial_results_that_change_no_loss(space, sites, monkeypatch, model, prepare):
    space.use(prepare(space.graph))
    keys = [*sites, *model, "train.epochs=4"]
    without = uplink_bytes(planned(space, *keys, "plan.partial_sums=false"))
    assert uplink_bytes(planned(space, *keys)) < without

    expected = space.train(*model, "model.hidden=64", "train.epochs=4").losses
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    run = space.train(*keys, "plan.path=plan", "device=[cpu,cuda,cuda,cpu]", ranks=4)
    np.testing.assert_allclose(run.losses, expected, rtol=1e-4)


@pytest.mark.parametrize("model", [["model.type=sage"], DEEP, ["model.post_layers=1", "model.residual=true"]])
def test_leaving_zeros_out_changes_no_loss(space, sites, model):
    expected = space.train(*model, "model.hidden=64").losses
    np.testing.assert_allclose(space.train(*sites, *model, ranks=4).losses, expected, rtol=1e-4)


def test_sparse_rows_travel_before_a_product_that_narrows_them_a_little(space, sites):
    def sent_first(classes):
        space.use(with_hubs(random_graph(classes=classes)))
        return planned(space, *sites, "model.dropout=0.8")["steps_sent_first"]

    assert sent_first(5) == [] and sent_first(60) == [2]
    expected = space.train("model.hidden=64", "model.dropout=0.8").losses
    np.testing.assert_allclose(space.train(*sites, "model.dropout=0.8", ranks=4).losses, expected, rtol=1e-4)


@pytest.mark.parametrize("form", ["bf16", "int8"])
def test_compression_is_close_and_touches_only_links_that_bind(space, sites, form):
    exact, rounded = (space.train(*sites, *DEEP, f"comm.compress={one}", ranks=4) for one in ("none", form))
    assert rounded.summary["predicted_epoch_seconds"] < exact.summary["predicted_epoch_seconds"]
    assert rounded.losses != exact.losses
    np.testing.assert_allclose(rounded.losses, exact.losses, rtol=5e-2)

    even = f"cluster={space.write_yaml('even.yaml', {'ranks': [{'count': 3, 'dense_gflops': 0.1, 'mbit': 1000}]})}"
    same = [
        space.train(
            even,
            "plan.mapping=equal",
            "plan.replicate=false",
            "plan.partial_sums=false",
            f"comm.compress={one}",
            ranks=3,
        )
        for one in ("none", form)
    ]
    assert same[0].losses == same[1].losses


def test_the_summary_names_int8_only_where_it_would_help(space, sites):
    exact, rounded = (space.train(*sites, f"comm.compress={form}", ranks=4) for form in ("none", "int8"))
    assert "comm.compress=int8" in exact.stdout and "comm.compress=int8" not in rounded.stdout + space.train().stdout
    promised = exact.summary["predicted_int8_epoch_seconds"]
    assert promised == pytest.approx(rounded.summary["predicted_epoch_seconds"], rel=0.2)


def test_it_names_int8_where_the_exact_gradients_alone_rule_the_far_ranks_out(space):
    space.use(random_graph(vertices=3000, features=512))
    keys = ["plan.drop_ranks=true", "model.hidden=256", "model.layers=2"]

    def plan_at(mbit):
        cluster = space.write_yaml("far.yaml", {"ranks": [{"count": 2, "dense_gflops": 1, "mbit": mbit}]})
        return planned(space, f"cluster={cluster}", *keys)

    alone = plan_at(0.001)
    assert alone["int8_epoch_seconds"] == 0
    gradient_mbit = 512 * 256 * 32 / 1e6
    plan = plan_at(gradient_mbit / (0.6 * alone["predicted_epoch_seconds"]))
    assert min(rank["owned"] for rank in plan["ranks"]) == 0
    assert 0 < plan["int8_epoch_seconds"] <= 0.75 * plan["predicted_epoch_seconds"]


@pytest.mark.parametrize(("mbit", "is_smaller"), [(10_000, True), (100_000, False)])
def test_compression_reaches_a_fast_link_if_packing_can_keep_up(space, sites, mbit, is_smaller):
    fast = {"ranks": [{"count": 4, "dense_gflops": 1e7, "mbit": 1e6}], "uplinks": [{"ranks": [1, 3], "mbit": mbit}]}
    keys = [*sites, f"cluster={space.write_yaml('fast.yaml', fast)}", "plan.mapping=equal", "plan.partial_sums=false"]
    exact, rounded = (uplink_bytes(planned(space, *keys, f"comm.compress={form}")) for form in ("none", "bf16"))
    assert (rounded < exact) == is_smaller


def test_a_run_with_int8_resumes(space, sites):
    keys = [*sites, "comm.compress=int8"]
    expected = space.train(*keys, ranks=4).losses
    for epochs in (5, 10):
        space.train(*keys, "output=parts", "train.resume=true", f"train.epochs={epochs}", ranks=4)
    np.testing.assert_allclose(Run(space.folder / "parts", "", "").losses, expected, rtol=1e-2)


def test_the_first_epochs_bring_in_ranks_that_the_model_left_out(space):
    """The file flatters the ranks, so that one alone seems quicker than the link."""
    flattering = {"ranks": [{"count": 2, "dense_gflops": 1e6, "mbit": 1000}]}
    space.use(random_graph(vertices=40000, features=64))
    keys = [f"cluster={space.write_yaml('fast.yaml', flattering)}", "plan.drop_ranks=true", "model.hidden=128"]
    command = space.command("train", space.config, *keys, "train.epochs=1000000", "threads=1", "output=out", ranks=2)
    with space.start(command) as job:
        job.wait_until("the ranks 0, 1 are faster; planning again after epoch 4", 30)
        job.wait_until(lambda: len((space.folder / "out" / "metrics.jsonl").read_text().splitlines()) > 6)
    assert job.stdout.count("left out") >= 1
    expected = space.train("model.hidden=128", "train.epochs=6").losses
    lines = (space.folder / "out" / "metrics.jsonl").read_text().splitlines()[:6]
    np.testing.assert_allclose([json.loads(line)["loss"] for line in lines], expected, rtol=1e-4)
