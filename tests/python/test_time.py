"""Dated labels: no prediction depends on a later row, on any plan, and the past is put to use."""

import json

import numpy as np
import pytest
from shop import (
    DATASET,
    DAYS,
    LAST_TRAINED,
    TABLES,
    configure,
    day,
    shop_tables,
    with_another_future,
    with_times,
    without,
    write_tables,
)
from support import NO_MIGRATION, Run, random_graph, with_edge_features, with_weights

MODELS = {
    "rgcn": [],
    "sums": ["model.type=sage", "model.aggr=sum", "model.layers=3", "model.recency=0"],
    "gcn": ["model.type=gcn", "model.norm=batch"],
    "gat": ["model.type=gat", "model.heads=2"],
    "appnp": ["model.type=appnp", "model.hops=3"],
}


@pytest.fixture
def shop(space):
    return configure(space)


def scores_by_label(run):
    return {(row["id"], row["time"]): scores for row, scores in zip(run.predictions, run.logits, strict=True)}


@pytest.mark.parametrize("seed, model", enumerate(MODELS))
def test_no_score_depends_on_a_later_row(shop, seed, model):
    run = shop.train(*MODELS[model])
    before = shop.predict(run.weights, *MODELS[model])
    after = DAYS[seed + 1]
    write_tables(shop.folder / "shop", with_another_future(TABLES, after, seed))
    again = shop.predict(run.weights, *MODELS[model], "predict.changed_columns=[paid]", ranks=(1, 3, 5)[seed % 3])
    is_earlier = np.array([row["time"] <= day(after) for row in before.predictions])
    np.testing.assert_allclose(again.logits[is_earlier], before.logits[is_earlier], rtol=1e-4, atol=1e-5)
    assert not np.allclose(again.logits[~is_earlier], before.logits[~is_earlier], atol=1e-3)


@pytest.mark.parametrize("time", ["placed", "none"])
def test_a_foreign_key_that_is_filled_in_later_counts_from_its_own_time(space, time):
    def with_couriers(after):
        rows = [row | {"shipped": str(np.datetime64(row["placed"]) + 40)} for row in TABLES["orders.csv"]]
        couriers = [number % 3 if row["shipped"] <= day(after) else 0 for number, row in enumerate(rows)]
        return TABLES | {"orders.csv": [row | {"courier": one} for row, one in zip(rows, couriers, strict=True)]}

    dataset = without("vertices.item.time")
    dataset["vertices"]["order"] |= {"time": time, "ignore": ["placed"] * (time == "none")}
    dataset["vertices"]["courier"] = {}
    dataset["relations"]["shipped_by"] = {"source": "order", "target": {"courier": "courier"}, "time": "shipped"}
    weights = configure(space, dataset, with_couriers(1000)).train("model.layers=3").weights
    before = space.predict(weights, "model.layers=3")
    again = configure(space, dataset, with_couriers(DAYS[4])).predict(weights, "model.layers=3")
    is_earlier = np.array([row["time"] <= day(DAYS[4]) for row in before.predictions])
    np.testing.assert_allclose(again.logits[is_earlier], before.logits[is_earlier], rtol=1e-4, atol=1e-5)
    assert not np.allclose(again.logits[~is_earlier], before.logits[~is_earlier], atol=1e-4)


@pytest.mark.parametrize("model", ["rgcn", "gcn"])
def test_nothing_is_fitted_to_a_row_after_the_training(shop, model):
    keys = [*MODELS[model], "model.dropout=0"]
    run = shop.train(*keys)
    write_tables(shop.folder / "shop", with_another_future(TABLES, LAST_TRAINED, 0))
    np.testing.assert_allclose(shop.train(*keys, ranks=2).losses, run.losses, rtol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_a_run_is_the_same_on_any_plan_and_device(shop, model, monkeypatch):
    keys = [*MODELS[model], "train.batch_size=70", "train.fanout=[4,3]", "train.metrics=loss", "model.embedding=2"]

    def figures(*more, ranks=1):
        return [[line["loss"], line["val_loss"]] for line in shop.train(*keys, *more, ranks=ranks).metrics]

    alone = figures()
    np.testing.assert_allclose(figures(ranks=5), alone, rtol=1e-3)
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    np.testing.assert_allclose(figures("plan.replicate=false", "device=[cuda,cpu,cuda]", ranks=3), alone, rtol=1e-3)


@pytest.mark.parametrize("aggr, ranks", [("mean", 1), ("sum", 1), ("mean", 3)])
def test_batches_that_share_the_rows_of_foreign_keys_train_as_the_whole_graph(space, aggr, ranks):
    last = [{"customer": row["customer"], "leaves": row["leaves"]} for row in TABLES["churn.csv"][-40:]]
    undated = without("labels.time", "vertices.order.time", "vertices.item.time", "relations.viewed.time")
    configure(space, undated, TABLES | {"churn.csv": last})
    keys = [f"model.aggr={aggr}", "model.layers=3", "train.epochs=4", "train.lr=0.01"]
    restricted = space.train(*keys, "train.fanout=[10000]", ranks=ranks)
    np.testing.assert_allclose(restricted.losses, space.train(*keys).losses, rtol=1e-3)


def test_an_epoch_has_each_label_once_however_its_times_share_passes(shop):
    keys = ["train.lr=0", "model.dropout=0", "train.metrics=loss"]
    whole = shop.train(*keys, "train.batch_size=0")
    for size in (8, 100):
        np.testing.assert_allclose(shop.train(*keys, f"train.batch_size={size}").losses, whole.losses, rtol=1e-5)
    evaluated = shop.train(f"model.init_from={whole.weights}", *NO_MIGRATION, ranks=2, verb="evaluate").summary
    assert evaluated["train_loss"] == pytest.approx(whole.losses[0], rel=1e-5)
    assert evaluated["val_loss"] == pytest.approx(whole.metrics[0]["val_loss"], rel=1e-5)


def test_a_run_resumes_within_an_epoch_and_not_on_other_times(shop):
    keys = ["train.batch_size=30", "train.updates_per_epoch=3", "train.epochs=4"]
    whole = shop.train(*keys)
    shop.train(*keys, "train.epochs=1", "output=out")
    shop.train(*keys, "train.resume=true", "output=out", ranks=3)
    np.testing.assert_allclose(Run(shop.folder / "out", "", "").losses, whole.losses, rtol=1e-4)
    views = [row | {"seen": day(3)} if number == 0 else row for number, row in enumerate(TABLES["views.csv"])]
    write_tables(shop.folder / "shop", {"views.csv": views})
    assert "times" in shop.error("train", shop.config, shop.cluster(1), *keys, "train.resume=true", "output=out")


def test_an_import_and_a_stored_plan_give_the_same_run(shop):
    run = shop.train()
    shop.graft("import", shop.config, "--out", "imported")
    shop.write_yaml("job.yaml", {"dataset": {"path": "imported"}, "model": {"hidden": 8}})
    keys = ["train.epochs=2", "train.lr=0.002", "plan.drop_ranks=false"]
    shop.graft("partition", shop.config, shop.cluster(2), *keys, "--out", "plan")
    imported = shop.train(*keys, "plan.path=plan", ranks=2)
    np.testing.assert_allclose(imported.losses, run.losses, rtol=1e-4)
    assert shop.predict(imported.weights).predictions[0]["time"] == day(DAYS[0])


@pytest.mark.parametrize("ends", [{"vertex": "order"}, {"source": "customer", "target": "order"}])
def test_a_table_that_has_both_vertices_and_labels_gives_no_label_away(space, ends):
    coins = np.random.default_rng(0).integers(2, size=len(TABLES["orders.csv"]))
    orders = [row | {"fraud": coin} for row, coin in zip(TABLES["orders.csv"], coins, strict=True)]
    labels = {"file": "orders.csv", "label": "fraud", "time": "placed", **ends}
    configure(space, DATASET | {"labels": labels}, TABLES | {"orders.csv": orders})
    run = space.train("train.epochs=8", "train.lr=0.02")
    assert run.summary["test_roc_auc"] < 0.7 and "not used" not in run.stderr
    assert "only copy it" in space.refusal("dataset.vertices.order.features=[fraud]")


def test_labels_are_split_by_time(shop):
    def splits_by_day(*keys):
        rows = shop.predict(shop.train("train.epochs=1", *keys).weights, *keys).predictions
        return sorted({f"{row['time']}={row['split']}" for row in rows})

    for keys, sizes in [
        ([], (5, 2, 2)),
        ([f"dataset.split.val_from={day(150)}", f"dataset.split.test_from={day(320)}"], (2, 6, 1)),
        ([f"dataset.split.test_from={day(330)}"], (6, 2, 1)),
    ]:
        names = np.repeat(["train", "val", "test"], sizes)
        assert splits_by_day(*keys) == [f"{day(one)}={name}" for one, name in zip(DAYS, names, strict=True)]


def test_asked_rows_are_scored_at_their_times_and_else_at_the_latest(shop):
    weights = shop.train().weights
    every = scores_by_label(shop.predict(weights))
    asked = [("c7", day(300)), ("c2", day(90)), ("c7", day(120)), ("c7", day(300))]
    write_tables(shop.folder, {"asked.csv": [{"asked": when, "customer": one} for one, when in asked]})
    run = shop.predict(weights, "predict.vertices=asked.csv", "predict.embeddings=all", ranks=3)
    assert [(row["id"], row["time"]) for row in run.predictions] == asked
    np.testing.assert_allclose(run.logits, [every[key] for key in asked], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(np.load(run.folder / "embeddings-2.npy"), run.logits, rtol=1e-5)

    (shop.folder / "shop" / "churn.csv").unlink()
    latest = shop.predict(weights)
    assert {row["time"] for row in latest.predictions} == {max(row["placed"] for row in TABLES["orders.csv"])}
    assert [row["id"] for row in latest.predictions] == [row["customer"] for row in TABLES["customers.csv"]]


def test_added_rows_count_from_their_time_on(shop):
    weights = shop.train().weights
    write_tables(shop.folder, {"asked.csv": [{"id": "c1", "time": day(when)} for when in (419, 420)]})
    order = {"order": "new", "customer": "c1", "placed": day(420), "total": 0.5, "paid": "card"}
    item = {"item": "new", "order": "new", "customer": "c1", "product": "p1", "amount": 0.2}
    write_tables(shop.folder / "new", {"orders.csv": [order], "items.csv": [item]})
    old, new = (shop.predict(weights, "predict.vertices=asked.csv", *keys).logits for keys in ([], ["predict.add=new"]))
    np.testing.assert_allclose(new[0], old[0], rtol=1e-5)
    assert not np.allclose(new[1], old[1], atol=1e-3)
    write_tables(shop.folder / "new", {"orders.csv": with_times([order], "placed", lambda _: {})})
    keys = [f"model.init_from={weights}", "predict.add=new", "output=none"]
    assert "new/orders.csv: there is no column 'placed'" in shop.error("predict", shop.config, *keys)


@pytest.mark.parametrize("form", ["rows", "edges"])
def test_the_recent_past_is_learned_with_no_key_set(space, form):
    tables = shop_tables(customers=150)
    dataset = {"path": "shop", "labels": DATASET["labels"], "vertices": {"customer": DATASET["vertices"]["customer"]}}
    if form == "rows":
        dataset["vertices"]["order"] = {"file": "orders.csv", "id": "order"}
        dataset["relations"] = {"placed_by": {"source": "order", "target": "customer"}}
    else:
        dataset["relations"] = {"paid": {"file": "orders.csv", "source": "customer", "target": {"means": "paid"}}}
    write_tables(space.folder / "shop", tables)
    space.write_yaml("job.yaml", {"dataset": dataset})
    summary = space.train("train.epochs=10").summary
    assert summary["test_roc_auc"] > 0.8 > summary["without_graph"]["test_roc_auc"] + 0.15


def test_labels_in_a_dated_table_have_its_times(space):
    orders = [row | {"label": int(row["total"] > 0.5), "total": 1} for row in TABLES["orders.csv"]]
    configure(space, without("labels"), TABLES | {"orders.csv": orders})
    run = space.train()
    rows = space.predict(run.weights).predictions
    assert [(row["id"], row["time"]) for row in rows] == [(row["order"], row["placed"]) for row in orders]
    assert max(row["time"] for row in rows if row["split"] == "train") < min(
        row["time"] for row in rows if row["split"] == "val"
    )
    write_tables(space.folder, {"asked.csv": [{"order": "o5"}]})
    assert space.predict(run.weights, "predict.vertices=asked.csv").predictions[0]["time"] == orders[5]["placed"]
    write_tables(space.folder / "shop", {"orders.csv": [orders[0] | {"placed": "", "label": ""}, *orders[1:]]})
    assert "is empty in 1 rows" in space.train().stderr


def test_labels_with_many_times_share_passes_and_see_no_more(space):
    rng = np.random.default_rng(0)
    graph = with_edge_features(with_weights(random_graph()))
    graph = {name: array for name, array in graph.items() if not name.endswith("mask")}
    graph |= {"edge_time": rng.random(graph["edge_index"].shape[1]), "node_time": rng.random(300) / 4}
    graph |= {"label_index": rng.integers(300, size=1500), "label_time": rng.random(1500), "y": rng.random(1500)}
    space.use(graph)
    keys = ["model.type=gatv2", "model.heads=1", "model.layers=2", "train.epochs=1"]
    run = space.train(*keys)
    assert "dataset.time_step=0.0078125" in run.stdout
    before = space.predict(run.weights, *keys).logits
    is_later = graph["edge_time"] > 0.2
    x = np.where(graph["node_time"][:, None] > 0.2, 9, graph["x"]).astype(np.float32)
    space.use(graph | {"edge_attr": graph["edge_attr"] + is_later[:, None], "x": x})
    after = space.predict(run.weights, *keys, ranks=3).logits
    assert np.abs(after - before)[graph["label_time"] <= 0.2].max() < 1e-4 < np.abs(after - before).max()


def test_a_plain_graph_takes_dated_labels(space):
    tables = {
        "edges.csv": [
            {"source": row["customer"], "target": row["page"], "at": row["seen"]} for row in TABLES["views.csv"]
        ]
    }
    labels = {"file": "churn.csv", "vertex": "customer", "label": "leaves"}
    configure(space, {"labels": labels}, tables | {"churn.csv": TABLES["churn.csv"]})
    run = space.train()
    before = scores_by_label(space.predict(run.weights))
    write_tables(space.folder / "shop", {"edges.csv": [row for row in tables["edges.csv"] if row["at"] <= day(150)]})
    for (vertex, time), scores in scores_by_label(space.predict(run.weights, ranks=2)).items():
        assert time > day(150) or np.allclose(scores, before[vertex, time], atol=1e-5)


def test_an_undated_table_of_labels_is_a_column_of_them(space):
    folder = space.write_tables("own", "id,x,label\na,1,yes\nb,2,no\nc,4,yes\nd,3,\n", "source,target\na,b\nc,d\n")
    apart = space.write_tables("apart", "id,x\na,1\nb,2\nc,4\nd,3\n", "source,target\na,b\nc,d\n")
    (apart / "y.csv").write_text("id,label\nc,yes\na,yes\nb,no\n")
    keys = [f"dataset.path={apart}", "dataset.labels.file=y.csv"]
    assert space.train(*keys).losses == space.train(f"dataset.path={folder}").losses
    (apart / "y.csv").write_text("id,label\nc,yes\na,yes\nc,no\n")
    assert "y.csv:4" in space.refusal(*keys)


def test_links_are_trained_period_by_period_and_nothing_later_counts(space, monkeypatch):
    dataset = without("labels") | {"task": "link", "link_relations": ["viewed"]}
    dataset["split"] = {"val_from": day(LAST_TRAINED + 1), "test_from": day(300)}
    dataset["vertices"]["page"] = {"file": "pages.csv", "id": "page"}
    pages = {"pages.csv": [{"page": f"page{number}", "size": number / 7} for number in range(30)]}
    keys = ["model.dropout=0", "train.metrics=roc_auc", "model.embedding=0"]
    run = configure(space, dataset, TABLES | pages).train(*keys)
    assert "the pairs of one period" in run.stdout
    assert space.train(*keys, "link.batch_size=0").losses != run.losses
    evaluated = space.train(f"model.init_from={run.weights}", verb="evaluate").summary
    assert evaluated["val_roc_auc"] == pytest.approx(run.metrics[-1]["val_roc_auc"], abs=1e-3)
    space.graft("import", space.config, "--out", "imported")
    np.testing.assert_allclose(space.train(*keys, "dataset.path=imported").losses, run.losses, rtol=1e-4)

    changed = with_another_future(TABLES, LAST_TRAINED, 0)
    write_tables(space.folder / "shop", {name: changed[name] for name in ("orders.csv", "items.csv")})
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    np.testing.assert_allclose(space.train(*keys, "device=[cuda,cpu,cuda]", ranks=3).losses, run.losses, rtol=1e-3)


def test_the_weights_hold_how_they_see_time(shop):
    weights = shop.train().weights.read_bytes()
    notes = json.loads(json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])["__metadata__"]["graft"])
    assert notes["times"]["are_dates"] and 60 < notes["times"]["typical_age"] < 150
