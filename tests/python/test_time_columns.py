"""The columns that date a table's rows are found as people write them, or asked about."""

import numpy as np
import pytest
from shop import DATASET, DAYS, LAST_TRAINED, TABLES, configure, day, with_times, without, write_tables


@pytest.fixture
def shop(space):
    return configure(space)


@pytest.mark.parametrize("name, type_", [("customers.csv", "customer"), ("orders.csv", "order")])
def test_a_column_of_later_dates_is_left_out_unless_it_is_asked_for(shop, name, type_):
    def train_with(first, *keys):
        rows = [row | {"closed": day(first + number % 50)} for number, row in enumerate(TABLES[name])]
        write_tables(shop.folder / "shop", {name: rows})
        return shop.train(*keys)

    without_it = shop.train().losses
    later = train_with(LAST_TRAINED)
    assert later.losses == without_it and "'closed' is left out" in later.stderr
    assert train_with(LAST_TRAINED, "dataset.encode.closed=date").losses != without_it
    assert train_with(LAST_TRAINED, f"dataset.vertices.{type_}.features=closed").losses != without_it
    assert train_with(-100).losses != without_it


@pytest.mark.parametrize(
    "key",
    [
        *(f"vertices.customer.{name}" for name in ("id", "features", "ignore", "time")),
        *(f"relations.{name}.time" for name in ("placed_by", "viewed")),
        *(f"labels.{name}" for name in ("time", "label", "split")),
    ],
)
def test_a_misspelled_column_is_named_without_advice_that_misleads(shop, key):
    printed = shop.graft("info", shop.config, f"dataset.{key}=typo", status=2).stderr
    assert "there is no column 'typo'" in printed and "dataset.columns" not in printed and "warning" not in printed


@pytest.mark.parametrize(
    "keys", [["vertices.order.time"], ["vertices.item.time", "relations.viewed.time", "labels.time"]]
)
def test_times_that_no_key_names_are_found(shop, keys):
    named = shop.train()
    found = configure(shop, without(*keys)).train()
    assert found.losses == named.losses
    np.testing.assert_array_equal(shop.predict(found.weights).logits, shop.predict(named.weights).logits)


@pytest.mark.parametrize("key", ["vertices.order.ignore", "columns.ignore"])
def test_a_time_that_is_said_to_be_no_feature_still_dates_its_rows(shop, key):
    expected = shop.train().losses
    run = configure(shop, without("vertices.order.time"), respelled(lambda day: {"created_at": day}, str)).train(
        f"dataset.{key}=created_at"
    )
    assert run.losses == expected
    shop.graft("train", run.folder / "config.yaml", "output=again")


def test_rows_whose_keys_do_not_date_them_are_asked_about(space):
    items = [row | {"order": ""} if number % 3 == 0 else row for number, row in enumerate(TABLES["items.csv"])]
    message = configure(space, without("vertices.item.time"), TABLES | {"items.csv": items}).refusal()
    assert "name no dated row" in message and "'{order: [order]}'" in message
    remedy = "dataset.vertices.item.time={order: [order]}"
    losses = space.train(remedy).losses
    write_tables(space.folder / "shop", {"items.csv": [row if row["order"] else row | {"amount": 9} for row in items]})
    assert space.train(remedy).losses == losses


def test_a_type_without_a_table_has_only_the_times_of_its_edges(shop):
    assert "has no table" in shop.refusal("dataset.vertices.page.time=seen")
    weights = shop.train().weights
    always = [row | {"seen": ""} for row in TABLES["views.csv"]]
    write_tables(shop.folder / "shop", {"views.csv": TABLES["views.csv"] + always})
    assert len(shop.predict(weights).logits) == len(TABLES["churn.csv"])


@pytest.mark.parametrize("form", ["linked", "plain", "arrays"])
def test_dated_labels_beside_rows_without_times_are_asked_about(space, form):
    views = [{"customer": row["customer"], "page": row["page"]} for row in TABLES["views.csv"]]
    dataset = {
        "vertices": {"customer": DATASET["vertices"]["customer"], "page": {}},
        "relations": {"viewed": without("relations.viewed.time")["relations"]["viewed"]},
        "labels": DATASET["labels"],
    }
    tables = {name: TABLES[name] for name in ("customers.csv", "churn.csv")} | {"views.csv": views}
    if form == "plain":
        dataset = {"labels": DATASET["labels"] | {"vertex": "customer"}}
        nodes = [{"id": row["customer"], "age": row["age"]} for row in TABLES["customers.csv"]]
        edges = [{"source": row["id"], "target": "c0"} for row in nodes]
        tables = {"nodes.csv": nodes, "edges.csv": edges, "churn.csv": TABLES["churn.csv"]}
    configure(space, dataset, tables)
    if form == "arrays":
        space.graft("import", space.config, "--out", "imported")
        space.write_yaml("job.yaml", {"dataset": {"path": "imported"}, "train": {"epochs": 2}})
    assert "no vertex or edge has" in space.refusal()
    run = space.train("dataset.columns.time=none")
    assert space.predict(run.weights).predictions[0]["time"] == day(DAYS[0])


def test_rows_that_have_lost_their_times_are_refused(shop):
    weights = shop.train().weights
    keys = [f"model.init_from={weights}", "output=none", "dataset.relations.viewed.time=none"]
    assert "had times" in shop.error("predict", shop.config, *keys)


def test_dates_may_be_spelled_in_any_way(shop):
    clean = shop.train()
    european = [row | {"placed": ".".join(row["placed"].split("-")[::-1])} for row in TABLES["orders.csv"]]
    midnight = [row | {"asked": row["asked"] + "T01:00:00+01:00"} for row in TABLES["churn.csv"]]
    write_tables(shop.folder / "shop", {"orders.csv": european, "churn.csv": midnight}, delimiter=";")
    assert shop.train().losses == clean.losses


def seconds_of(day):
    return int(np.datetime64(day, "s").astype(int))


def respelled(of_orders, of_others):
    columns = {"orders.csv": "placed", "views.csv": "seen", "churn.csv": "asked"}
    spellings = {
        "orders.csv": of_orders,
        "views.csv": lambda day: {"seen": of_others(day)},
        "churn.csv": lambda day: {"asked": of_others(day)},
    }
    return TABLES | {name: with_times(TABLES[name], column, spellings[name]) for name, column in columns.items()}


@pytest.mark.parametrize(
    "of_orders, of_others",
    [
        (lambda day: {"date": day.replace("-", "")}, str),
        (lambda day: {"booked": f"{day[8:]}.{day[5:7]}.{day[2:4]} 00:00"}, str),
        *((lambda day, name=name: {name: seconds_of(day)}, seconds_of) for name in ("created", "created_utc", "sent")),
        (lambda day: {"date": str(np.datetime64(day) - np.timedelta64(1, "D")), "time": "24:00:00"}, str),
    ],
)
def test_a_time_that_no_key_names_is_found_in_any_form(shop, of_orders, of_others):
    expected = shop.train().losses
    configure(shop, without("vertices.order.time"), respelled(of_orders, of_others))
    ignored = ["dataset.encode.time=ignore"] if "time" in of_orders("2024-01-01") else []
    np.testing.assert_allclose(shop.train(*ignored).losses, expected, rtol=1e-4)


@pytest.mark.parametrize(
    "of_orders, of_others, words",
    [
        (lambda day: {"at": f"{day} 09:00:00 EST"}, str, "cannot read this as a time"),
        (lambda day: {"created": seconds_of(day)}, lambda day: 1000 * seconds_of(day), "divide the first by 1000"),
        (lambda day: {"created": seconds_of(day)}, str, "write them alike"),
    ],
)
def test_times_that_cannot_be_compared_are_not_passed_over(space, of_orders, of_others, words):
    assert words in configure(space, without("vertices.order.time"), respelled(of_orders, of_others)).refusal()


def test_dated_tables_beside_undated_labels_are_asked_about(space):
    last = [{"customer": row["customer"], "leaves": row["leaves"]} for row in TABLES["churn.csv"][-40:]]
    configure(space, without("labels.time"), TABLES | {"churn.csv": last})
    assert "dataset.vertices.item.time=none" in space.refusal()
    undated = without("labels.time", "vertices.order.time", "vertices.item.time", "relations.viewed.time")
    assert "each label sees all its rows" in configure(space, undated, {}).train().stderr
    configure(
        space, undated, {"orders.csv": with_times(TABLES["orders.csv"], "placed", lambda day: {"created_at": day})}
    )
    assert "dataset.columns.time=none" in space.refusal()
    configure(space, undated, {"orders.csv": TABLES["orders.csv"]})

    # A table of dated labels that is joined as a type, with no time named anywhere.
    del undated["labels"]
    undated["vertices"]["question"] = {"file": "churn.csv", "label": "leaves"}
    undated["relations"]["about"] = {"source": "question", "target": "customer"}
    churn = [
        {"date": row["asked"], "customer": row["customer"], "leaves": row["leaves"]} for row in TABLES["churn.csv"]
    ]
    assert "dataset.vertices.question.time=date" in configure(space, undated, {"churn.csv": churn}).refusal()
    assert "in time" in space.train("dataset.vertices.question.time=date").stdout
    assert "in time" not in space.train("dataset.columns.time=none").stdout


@pytest.mark.parametrize(
    "name, change, keys, words",
    [
        ("churn.csv", {"asked": ""}, [], "churn.csv:3"),
        ("churn.csv", {"asked": "soon"}, [], "churn.csv:3"),
        ("churn.csv", {"customer": "nobody"}, [], "'nobody'"),
        ("orders.csv", {"placed": "45000"}, [], "orders.csv:3"),
        ("orders.csv", {}, ["dataset.vertices.order.time=shipped"], "no column 'shipped'"),
        ("orders.csv", {}, ["dataset.vertices.order.time=total"], "write them alike"),
        ("orders.csv", {}, ["dataset.vertices.item.time={product: product}"], "dataset.vertices.product.time"),
        ("orders.csv", {}, ["dataset.vertices.order.time={item: order}"], "which has none"),
        ("orders.csv", {}, ["dataset.labels.vertex={client: customer}"], "'client'"),
        ("orders.csv", {}, ["dataset.split.val_from=spring"], "a date such as"),
        ("orders.csv", {}, ["dataset.split.val_from=2024-09-01", "dataset.split.test_from=2024-08-01"], "swap"),
    ],
)
def test_bad_times_are_named(shop, name, change, keys, words):
    write_tables(shop.folder / "shop", {name: [TABLES[name][0], TABLES[name][1] | change, *TABLES[name][2:]]})
    assert words in shop.refusal(*keys)
