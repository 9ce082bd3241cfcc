"""Batches and samples through the command: the same run on any plan, resuming, advice, and a few predictions."""

import json
import os
import signal

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import (
    NO_MIGRATION,
    Run,
    epochs_logged,
    link_graph,
    random_graph,
    with_edge_features,
    with_relations,
    with_weights,
)

SAMPLED = ["train.batch_size=16", "train.fanout=[3,2,2]", "train.epochs=2", "train.lr=0.002"]
LINKS = ["dataset.task=link", "link.batch_size=100", "link.pool=20", "train.epochs=2", "train.lr=0.002"]
MODELS = {
    "gcn": (with_weights(random_graph()), ["model.type=gcn", "model.norm=batch", "model.embedding=3"]),
    "sage": (random_graph(density=0.05), ["model.type=sage", "model.aggr=max", "model.input_dropout=0.2"]),
    "gat": (random_graph(), ["model.type=gat", "model.heads=1", "train.clip_grad_norm=0.5"]),
    "gatv2": (with_edge_features(random_graph()), ["model.type=gatv2", "model.heads=1"]),
    "rgcn": (with_relations(random_graph()), ["model.type=rgcn", "train.class_weights=balanced"]),
    "typed gat": (with_relations(random_graph()), ["model.type=gat", "model.heads=1", "model.by_relation=true"]),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_sampled_run_is_the_same_on_any_plan_and_device(space, name, monkeypatch):
    graph, model = MODELS[name]
    space.use(graph)
    alone = space.train(*model, *SAMPLED)
    assert alone.losses != space.train(*model, *SAMPLED, "train.fanout=[]").losses
    np.testing.assert_allclose(space.train(*model, *SAMPLED, ranks=5).losses, alone.losses, rtol=1e-3)
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    run = space.train(*model, *SAMPLED, "plan.replicate=false", "device=[cuda,cpu,cuda]", ranks=3)
    np.testing.assert_allclose(run.losses, alone.losses, rtol=1e-3)


@pytest.mark.parametrize("model", ["gcn", "gin", "gcnii", "appnp", "gat", "mlp"])
def test_one_batch_of_everything_is_the_whole_graph(space, model):
    keys = [f"model.type={model}", "model.heads=1", "model.hops=2", "model.norm=batch", "train.epochs=4"]
    whole = space.train(*keys)
    everything = space.train(*keys, "train.batch_size=1000", "train.fanout=[1000,1000]", ranks=2)
    np.testing.assert_allclose(everything.losses, whole.losses, rtol=1e-4)


def test_the_batches_of_an_epoch_have_each_label_once_and_are_exact(space):
    labels = int(space.graph["train_mask"].sum())
    size = next(size for size in range(labels // 2, 0, -1) if labels % size == 0)
    keys = ["train.lr=0", "model.dropout=0", "train.epochs=2", "model.type=sage"]
    whole, run = space.train(*keys), space.train(*keys, f"train.batch_size={size}", "plan.prune=false", ranks=3)
    np.testing.assert_allclose(run.losses, whole.losses, rtol=1e-5)
    assert run.metrics[1]["train_accuracy"] == whole.metrics[1]["train_accuracy"]


def test_a_run_resumes_between_two_batches_on_another_plan(space):
    keys = [*SAMPLED, "train.updates_per_epoch=3", "model.embedding=2", "train.epochs=4"]
    whole = space.train(*keys)
    space.train(*keys, "train.epochs=1", "output=out")
    space.train(*keys, "train.resume=true", "output=out", ranks=3)
    np.testing.assert_allclose(Run(space.folder / "out", "", "").losses, whole.losses, rtol=1e-4)
    for other in ("train.batch_size=8", "train.updates_per_epoch=4"):
        arguments = [space.config, space.cluster(1), *keys, other, "train.resume=true", "output=out"]
        assert "resume with the same" in space.error("train", *arguments)

    at_once = space.train(*keys, "train.epochs=1", "train.updates_per_epoch=12")
    assert load_file(at_once.weights).keys() == load_file(whole.weights).keys()
    for name, weight in load_file(whole.weights).items():
        np.testing.assert_array_equal(load_file(at_once.weights)[name], weight)


@pytest.mark.parametrize("epochs_before", [0, 1])
def test_a_job_that_its_launcher_ends_goes_on_in_the_middle_of_its_epoch(space, epochs_before):
    keys = [*SAMPLED, "train.updates_per_epoch=600", f"train.epochs={epochs_before + 1}", "model.norm=batch"]
    keys += ["plan.adapt=false", "model.layers=2", "threads=1"]
    with space.start(space.command("train", space.config, space.cluster(2), *keys, "output=out", ranks=2)) as job:
        job.wait_until(lambda: (space.folder / "out" / "metrics.jsonl").exists())
        job.wait_until(lambda: epochs_logged(space.folder / "out") == epochs_before)
        ticks = cpu_ticks(job.ranks[0])
        job.wait_until(lambda: cpu_ticks(job.ranks[0]) > ticks + 10)
        os.kill(job.process.pid, signal.SIGTERM)
        job.wait()
    resumed = space.train(*keys, "train.resume=true", "output=out", ranks=2)
    assert "Resuming after update" in resumed.stdout
    assert (space.folder / "out" / "model.safetensors").read_bytes() == space.train(*keys, ranks=2).weights.read_bytes()


def cpu_ticks(pid):
    with open(f"/proc/{pid}/stat") as status:
        return sum(map(int, status.read().split()[13:15]))


@pytest.mark.parametrize(
    "keys",
    [
        ["model.type=gcn", "link.hide_pairs=true", "model.norm=batch", "train.fanout=[4]"],
        ["model.type=lightgcn", "model.embedding=4", "link.loss=bpr", "link.hide_pairs=true"],
        ["model.type=rgcn", "link.hide_pairs=true", "link.decoder=mlp", "train.fanout=[2,2]"],
    ],
)
def test_batches_of_pairs_are_the_same_on_any_plan_and_device(space, keys, monkeypatch):
    space.use(with_weights(random_graph()))
    alone = space.train(*LINKS, *keys)
    assert alone.losses != space.train(*LINKS, *keys, "link.hide_pairs=false").losses
    np.testing.assert_allclose(space.train(*LINKS, *keys, ranks=5).losses, alone.losses, rtol=1e-3)
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    np.testing.assert_allclose(space.train(*LINKS, *keys, *NO_MIGRATION, ranks=3).losses, alone.losses, rtol=1e-3)


def test_an_update_moves_only_the_learned_rows_that_its_batch_reads(space):
    keys = ["model.embedding=4", "model.layers=1", "train.batch_size=2", "train.updates_per_epoch=1"]
    keys += ["train.weight_decay=0.1", "train.fanout=2"]
    rows = [
        load_file(space.train(*keys, f"train.epochs={epochs}", ranks=2).weights)["embedding.weight"]
        for epochs in (1, 2)
    ]
    assert 2 <= (rows[0] != rows[1]).any(1).sum() <= 12


@pytest.mark.parametrize(
    ("graph", "model"),
    [
        (with_edge_features, ["model.type=gatv2", "model.hidden=256", "model.residual=true", "model.embedding=2"]),
        (with_relations, ["model.type=gat", "model.by_relation=true", "model.hidden=128", "model.heads=32"]),
    ],
)
def test_a_model_on_edges_is_evaluated_in_blocks_with_the_same_result(space, graph, model, monkeypatch):
    edges = np.random.default_rng(0).integers(1500, size=(2, 100_000))
    space.use(graph(random_graph(vertices=1500) | {"edge_index": edges}))
    space.may_fork = False
    keys = [*model, "train.epochs=1", "train.metrics=[loss]", "train.batch_size=8", "train.fanout=[2,2,2]"]
    run = space.train(*keys, "train.updates_per_epoch=1")
    whole = space.predict(run.weights, *model, "predict.embeddings=1")
    rows = whole.logits[space.graph["val_mask"]]
    chosen = rows[np.arange(len(rows)), space.graph["y"][space.graph["val_mask"]]]
    assert run.metrics[0]["val_loss"] == pytest.approx((np.log(np.exp(rows).sum(1)) - chosen).mean(), rel=1e-4)
    at_once = space.train(*keys, "train.batch_size=0", "train.fanout=[]")
    assert run.summary["ranks"][0]["peak_mib"] < 0.4 * at_once.summary["ranks"][0]["peak_mib"]

    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "1")
    in_blocks = space.predict(run.weights, *model, "predict.embeddings=1", "plan.recompute=true", ranks=2)
    np.testing.assert_allclose(in_blocks.logits, whole.logits, atol=1e-4)
    np.testing.assert_allclose(*(np.load(one.folder / "embeddings-1.npy") for one in (in_blocks, whole)), atol=1e-4)


def test_keys_of_batches_that_cannot_work_are_refused(space):
    assert "-1 for all" in space.refusal("train.fanout=[10,0]")
    assert "-1 for all" in space.refusal("train.fanout=2.5")
    space.use(link_graph())
    assert "link.batch_size=64" in space.refusal("train.batch_size=64")
    assert "set link.batch_size" in space.refusal("link.hide_pairs=true")


def planned(space, cluster, *keys):
    path = space.write_yaml("planned.yaml", cluster)
    space.graft("partition", space.config, f"cluster={path}", *keys, "overwrite=true", "--out", "plan")
    return json.loads((space.folder / "plan" / "plan.json").read_text())


def test_a_job_is_told_of_batches_that_would_suit_it(space):
    # The evaluation is small here, so it is the training that needs the time and the memory.
    masks = {"train_mask": np.arange(60_000) < 59_998}
    masks |= {"val_mask": np.arange(60_000) == 59_998, "test_mask": np.arange(60_000) == 59_999}
    space.use(random_graph(vertices=60_000) | masks)
    keys = ["model.hidden=256", "model.layers=2", "train.epochs=1", "train.updates_per_epoch=1"]
    run = space.train(*keys)
    advice = run.summary["advised_batches"]
    assert advice in run.stdout
    batches = advice.replace("'", "").split()
    assert space.train(*keys, *batches).summary["advised_batches"] is None

    keys += ["model.layers=3", "plan.offload=false", "plan.recompute=false"]
    whole = planned(space, {"ranks": [{"dense_gflops": 50, "mbit": 100}]}, *keys)["ranks"][0]["predicted_peak_mib"]
    small = space.write_yaml("small.yaml", {"ranks": [{"dense_gflops": 50, "mbit": 100, "memory_mib": 0.97 * whole}]})
    message = space.refusal(*keys, f"cluster={small}", "model.hidden=512")
    assert "It would fit in batches" in message
    space.train(*keys, f"cluster={small}", "model.hidden=512", *message.partition(" with ")[2].replace("'", "").split())


def test_a_slow_link_favours_fewer_ranks_or_larger_batches(space):
    space.use(random_graph(vertices=30_000))
    cluster = {"ranks": [{"count": 2, "dense_gflops": 1, "mbit": 50}]}
    keys = ["model.hidden=128", "plan.drop_ranks=true", "train.fanout=[5,5]"]
    small = planned(space, cluster, *keys, "train.batch_size=8")
    assert [rank["owned"] > 0 for rank in small["ranks"]].count(True) == 1
    large = planned(space, cluster, *keys, f"train.batch_size={small['batch_advice']['batch_size']}")
    assert all(rank["owned"] > 0 for rank in large["ranks"])


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_few_vertices_get_the_scores_that_they_have_among_all(space, ranks):
    run = space.train("model.embedding=2", "model.norm=batch")
    keys = ["model.embedding=2", "model.norm=batch", "predict.embeddings=1"]
    everything, asked = space.predict(run.weights, *keys), [250, 3, 299, 3]
    space.graft("partition", space.config, space.cluster(ranks), *keys, "--out", "plan")
    for text, plan in (
        ("250\n3\n299\n3\n", []),
        ("Name;ID\r\na;250\r\n\r\nb;3\r\nc;299\r\nd;3\r\n", ["plan.path=plan"]),
    ):
        (space.folder / "ids.csv").write_text(text)
        few = space.predict(run.weights, *keys, *plan, "predict.vertices=ids.csv", ranks=ranks)
        np.testing.assert_allclose(few.logits, everything.logits[asked], atol=1e-5)
        hidden = [np.load(one.folder / "embeddings-1.npy") for one in (few, everything)]
        np.testing.assert_allclose(hidden[0], hidden[1][asked], atol=1e-5)
        for name in ("id", "prediction", "label"):
            assert [row[name] for row in few.predictions] == [everything.predictions[at][name] for at in asked]

    for text, expected in (("id\n5\n300\n", "ids.csv:3"), ("300\n5\n", "ids.csv:1"), ("id\n", "no vertex")):
        (space.folder / "ids.csv").write_text(text)
        assert expected in space.error("predict", run.folder, "predict.vertices=ids.csv", "output=no", ranks=ranks)


def test_a_few_pairs_and_sources_need_only_their_own_rows(space):
    space.use(link_graph())
    run = space.train()
    everything = space.predict(run.weights, "predict.top_k=2")
    (space.folder / "pairs.csv").write_text("source,target\n9,7\n150,9\n")
    few = space.predict(run.weights, "predict.pairs=pairs.csv", ranks=3)
    assert [row["id"] for row in few.table("ids.csv")] == ["7", "9", "150"]
    np.testing.assert_allclose(few.logits, everything.logits[[7, 9, 150]], atol=1e-5)
    expected = (everything.logits[[9, 150]] * everything.logits[[7, 9]]).sum(1)
    np.testing.assert_allclose([float(row["score"]) for row in few.table("scores.csv")], expected, atol=1e-4)

    (space.folder / "ids.csv").write_text("id\n9\n")
    best = space.predict(run.weights, "predict.top_k=2", "predict.vertices=ids.csv", ranks=2)
    targets = [row["target"] for row in everything.table("recommendations.csv") if row["source"] == "9"]
    assert [row["target"] for row in best.table("recommendations.csv")] == targets
