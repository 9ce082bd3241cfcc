"""Labels on edges: a pair's own label never reaches its score, from any form of the data."""

import numpy as np
import pytest
from shop import day, write_tables
from sklearn.metrics import mean_absolute_error, roc_auc_score
from support import Run

SPLITS = ["train"] * 6 + ["val"] * 2 + ["test"] * 2


def ratings(users=50, films=30, seed=0):
    """Both kinds of id count from 0. Each user and each film has a bias."""
    rng = np.random.default_rng(seed)
    of_users, of_films = rng.normal(size=users), rng.normal(size=films)
    pairs = rng.permutation(np.argwhere(rng.random((users, films)) < 0.4))
    stars = np.clip(np.round(3 + of_users[pairs[:, 0]] + of_films[pairs[:, 1]]), 1, 5).astype(int)
    return [
        {"user": user, "film": film, "stars": star, "split": SPLITS[number % 10]}
        for number, ((user, film), star) in enumerate(zip(pairs, stars, strict=True))
    ]


ROWS = ratings()
RELATIONS = {"rated": {"file": "ratings.csv", "source": {"user": "user"}, "target": {"film": "film"}}}
LINKED = {"vertices": {"user": {}, "film": {}}, "relations": RELATIONS}
FORMS = {
    "column": {"columns": {"label": "stars"}},
    "weight": {"columns": {"label": "stars", "weight": "stars"}},
    "relation": {"columns": {"label": "stars", "relation": "stars"}},
    "linked column": {**LINKED, "columns": {"label": "stars"}},
    "table": {**LINKED, "labels": {**RELATIONS["rated"], "label": "stars"}},
}


def configure(space, dataset, rows=ROWS):
    write_tables(space.folder / "films", {"ratings.csv": rows})
    settings = {"model": {"hidden": 8}, "train": {"epochs": 2}, "plan": {"drop_ranks": False}}
    space.write_yaml("job.yaml", {"dataset": {"path": "films", "task": "regression", **dataset}, **settings})
    return space


def with_other_stars(rows, is_changed):
    return [
        row | {"stars": 1 + row["stars"] % 5} if is_changed(number, row) else row for number, row in enumerate(rows)
    ]


@pytest.mark.parametrize("form", FORMS)
def test_no_held_out_label_reaches_the_model(space, form):
    run = configure(space, FORMS[form]).train()
    before = space.predict(run.weights)
    configure(space, FORMS[form], with_other_stars(ROWS, lambda _, row: row["split"] != "train"))
    np.testing.assert_allclose(space.train(ranks=3).losses, run.losses, rtol=1e-3)
    np.testing.assert_allclose(space.predict(run.weights, ranks=2).logits, before.logits, rtol=1e-4)


@pytest.mark.parametrize("form", ["weight", "relation"])
def test_a_training_pair_does_not_see_its_own_label(space, form):
    run = configure(space, FORMS[form]).train("model.type=gcn" if form == "weight" else "model.type=rgcn")
    before = space.predict(run.weights).logits
    configure(space, FORMS[form], with_other_stars(ROWS, lambda number, _: number == 11))
    after = space.predict(run.weights).logits
    assert after[11] == pytest.approx(before[11], rel=1e-6) and not np.allclose(after, before, atol=1e-5)


@pytest.mark.parametrize("keys", [[], ["train.batch_size=0"]])
def test_labels_that_are_noise_stay_unlearned_however_the_edges_tell_them(space, keys):
    rng = np.random.default_rng(1)
    rows = [{"a": f"a{one}", "b": f"b{one}", "kind": rng.choice(["x", "y"])} for one in range(400)]
    dataset = {"task": "auto", "columns": {"source": "a", "target": "b", "label": "kind", "relation": "kind"}}
    run = configure(space, dataset, rows).train("model.embedding=0", "train.epochs=15", *keys)
    assert min(run.losses) > 0.6


def test_a_run_is_the_same_on_any_device_and_after_a_resume_or_an_import(space, monkeypatch):
    keys = ["dataset.task=multiclass", "train.fanout=[5,5]", "train.class_weights=balanced", "train.lr=0.002"]
    whole = configure(space, FORMS["weight"]).train(*keys)
    space.train(*keys, "train.epochs=1", "output=out")
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    space.train(*keys, "train.resume=true", "output=out", "device=[cuda,cpu,cuda]", ranks=3)
    np.testing.assert_allclose(Run(space.folder / "out", "", "").losses, whole.losses, rtol=1e-3)
    space.graft("import", space.config, keys[0], "--out", "imported")
    np.testing.assert_allclose(space.train(*keys, "dataset.path=imported").losses, whole.losses, rtol=1e-4)


@pytest.mark.parametrize("form", ["column", "linked column", "table"])
def test_ratings_are_learned_and_the_tables_have_the_figures(space, form):
    run = configure(space, FORMS[form]).train("model.hidden=32", "train.epochs=30")
    best = run.folder / "best.safetensors"
    rows = space.predict(best, "model.hidden=32").predictions
    assert [(row["source"], row["target"]) for row in rows] == [(str(row["user"]), str(row["film"])) for row in ROWS]
    test = [row for row in rows if row["split"] == "test"]
    error = mean_absolute_error(*([float(row[column]) for row in test] for column in ("label", "prediction")))
    assert run.summary["test_mae"] == pytest.approx(error, rel=1e-4) and error < 0.6
    assert run.summary["without_graph"]["test_rmse"] < 0.6

    write_tables(space.folder, {"asked.csv": [{"film": row["target"], "user": row["source"]} for row in test[:3]]})
    asked = space.predict(best, "model.hidden=32", "predict.pairs=asked.csv", ranks=3)
    np.testing.assert_allclose(asked.logits[:, 0], [float(row["prediction"]) for row in test[:3]], rtol=1e-4)


def test_tastes_that_no_bias_explains_are_learned_with_no_key_set(space):
    rng = np.random.default_rng(0)
    tastes, styles = rng.normal(size=(120, 2)), rng.normal(size=(80, 2))
    pairs = np.argwhere(rng.random((120, 80)) < 0.6)
    rows = [{"user": user, "item": item, "stars": round(3 + tastes[user] @ styles[item], 2)} for user, item in pairs]
    write_tables(space.folder / "films", {"ratings.csv": rows})
    space.write_yaml("job.yaml", {"dataset": {"path": "films", "task": "regression", "columns": {"label": "stars"}}})
    summary = space.train().summary
    assert summary["test_rmse"] < summary["without_graph"]["test_rmse"] / 2


def test_signs_in_a_file_for_each_split_are_two_classes(space):
    (space.folder / "signs").mkdir()
    for name in ("train", "test"):
        rows = [row for row in ROWS if (row["split"] == "test") == (name == "test")]
        lines = (f"{row['user']} {100 + row['film']} {1 if row['stars'] > 2 else -1}\n" for row in rows)
        (space.folder / "signs" / f"trust-{name}.edgelist").write_text("".join(lines))
    space.write_yaml("job.yaml", {"dataset": {"path": "signs", "columns": {"label": 3}}})
    run = space.train("train.epochs=20")
    test = [row for row in space.predict(run.folder / "best.safetensors").predictions if row["split"] == "test"]
    area = roc_auc_score([row["label"] == "1" for row in test], [float(row["probability_1"]) for row in test])
    assert len(test) == len(rows) and run.summary["test_roc_auc"] == pytest.approx(area, abs=0.01) and area > 0.85
    assert {row["decision"] for row in test} == {"-1", "1"}


@pytest.mark.parametrize("form", ["weight", "linked column"])
def test_a_dated_pair_sees_only_what_came_before_it(space, form):
    rows = [{**row, "rated_on": day(number // 20)} for number, row in enumerate(ROWS + ROWS[:100])]
    rows = [{column: cell for column, cell in row.items() if column != "split"} for row in rows]
    run = configure(space, FORMS[form], rows).train()
    before = space.predict(run.weights)
    assert [row["split"] for row in before.predictions] == sorted(
        (row["split"] for row in before.predictions), key=SPLITS.index
    )
    later = [row | {"film": 0} for row in rows[200::2]]
    configure(space, FORMS[form], with_other_stars(rows[:200], lambda number, _: number >= 180) + later)
    keys = [f"dataset.split.val_from={day(21)}"]
    np.testing.assert_allclose(space.predict(run.weights, *keys, ranks=3).logits[:200], before.logits[:200], rtol=1e-4)


def test_dated_pairs_see_the_edges_that_came_after_the_training(space):
    """Each user comes for eight days, and always gives the same label."""
    rng = np.random.default_rng(0)
    rows = [
        {"user": f"u{user}", "film": f"f{rng.integers(20)}", "stars": liked, "kind": f"kind{liked}", "date": user + day}
        for user, liked in enumerate(rng.integers(2, size=150))
        for day in range(8)
    ]
    configure(space, {"task": "multiclass", "columns": {"label": "stars", "relation": "kind"}}, rows)
    assert space.train("train.epochs=10").summary["test_accuracy"] > 0.8


@pytest.mark.parametrize("through, ranks", [("itself", 1), ("itself", 3), ("its parent", 1)])
def test_a_pair_that_is_a_vertex_too_does_not_see_its_own_row(space, through, ranks):
    rows = [row | {"id": number, "day": day(number // 20), "mood": number % 7} for number, row in enumerate(ROWS)]
    rows = [{name: cell for name, cell in row.items() if name != "split"} for row in rows]
    vertices = {"user": {}, "film": {}, "review": {"file": "ratings.csv", "time": "day", "features": ["mood"]}}
    relations = {name: {"source": "review", "target": {name: name}} for name in ("user", "film")}
    if through == "its parent":
        vertices["visit"] = {"file": "visits.csv", "time": "day"}
        relations |= {"during": {"source": "review", "target": {"visit": "id"}}}
        relations["user"]["source"] = "visit"
    labels = {**RELATIONS["rated"], "label": "stars", "time": "day"}
    configure(space, {"vertices": vertices, "relations": relations, "labels": labels}, rows)
    write_tables(
        space.folder / "films", {"visits.csv": [{key: row[key] for key in ("id", "user", "day")} for row in rows]}
    )
    weights = space.train().weights
    before = space.predict(weights)

    changed = [row | {"mood": 6 - row["mood"]} if row["day"] == day(20) else row for row in rows]
    write_tables(space.folder / "films", {"ratings.csv": changed})
    again = space.predict(weights, ranks=ranks)
    is_later = np.array([row["time"] > day(20) for row in before.predictions])
    np.testing.assert_allclose(again.logits[~is_later], before.logits[~is_later], rtol=1e-4, atol=1e-5)
    assert not np.allclose(again.logits[is_later], before.logits[is_later], atol=1e-4)
    undated = [f"dataset.{key}.time=none" for key in ("labels", "vertices.review", "columns")]
    assert through != "itself" or "its own row" in space.refusal(*undated)


def test_what_does_not_suit_pairs_is_refused(space):
    weights = configure(space, FORMS["column"]).train().weights
    (space.folder / "asked.csv").write_text("user,film\n1,999\n")
    for key, words in [
        ("predict.pairs=asked.csv", "asked.csv:2"),
        ("predict.vertices=asked.csv", "predict.pairs"),
        ("predict.embeddings=all", "no embeddings"),
    ]:
        assert words in space.error("predict", space.config, f"model.init_from={weights}", "output=none", key)
    assert "leave link.decoder out" in space.refusal("dataset.task=multiclass", "link.decoder=mlp")
