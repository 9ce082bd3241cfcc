"""Predicting for rows that came after training."""

import numpy as np
import pandas as pd
import pytest
from support import Run

OLD, ALL = 200, 205


def customers():
    rng = np.random.default_rng(0)
    income = np.round(rng.normal(50, 10, ALL), 2)
    return pd.DataFrame(
        {
            "id": [f"c{number}" for number in range(ALL)],
            "label": np.where(income > 50, "stays", "leaves"),
            "split": rng.choice(["train", "val", "test"], ALL),
            "income": income,
            "city": rng.choice(["Oslo", "Lima", "Pune"], ALL),
            "tags": ["|".join(rng.choice(list("xyz"), 2, replace=False)) for _ in range(ALL)],
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ALL), "D"),
            "bonus": np.where(np.arange(ALL) % 3 == 0, rng.integers(1, 99, ALL), np.nan),
        }
    )


def calls():
    """Those of the new customers come last."""
    ends = [(later - step, later) for later in range(ALL) for step in (1, 7) if later >= step]
    return pd.DataFrame([{"source": f"c{a}", "target": f"c{b}", "minutes": a * b % 17} for a, b in ends])


NEW_CALLS = 2 * (ALL - OLD)


def save(folder, write=lambda table, path: table.to_csv(path.with_suffix(".csv"), index=False), **tables):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        write(table, folder / name)


class Months:
    def __init__(self, space, *keys, names=("nodes", "edges")):
        self.space, self.count = space, 0
        self.people, self.ties = customers(), calls()
        save(space.folder / "old", **dict(zip(names, (self.people[:OLD], self.ties[:-NEW_CALLS]), strict=True)))
        save(space.folder / "all", **dict(zip(names, (self.people, self.ties), strict=True)))
        self.new_people, self.new_ties = self.people[OLD:].drop(columns=["label", "split"]), self.ties[-NEW_CALLS:]
        space.graft("train", "old", "train.epochs=5", "output=run", *keys)

    def predict(self, *keys, ranks=1):
        self.count += 1
        result = self.space.graft("predict", "run", f"output=scores{self.count}", *keys, ranks=ranks)
        return Run(self.space.folder / f"scores{self.count}", result.stdout, result.stderr)

    def refusal(self, *keys):
        return self.space.error("predict", "run", "output=refused", *keys)


@pytest.fixture
def months(space):
    return Months(space, "model.type=gatv2")


def as_german_excel(table, path):
    with path.with_name(path.name.upper() + ".CSV").open("w") as file:
        file.write("Export\n\n")
        table.iloc[:, ::-1].rename(columns=str.title).to_csv(file, sep=";", decimal=",", index=False)


def as_parquet(table, path):
    table.to_parquet(path.with_suffix(".parquet"), index=False)


def test_added_rows_score_as_in_the_whole_tables_however_they_are_saved(space, months):
    whole = months.predict("dataset.path=all")
    for ranks, write in enumerate([as_german_excel, as_parquet], 1):
        save(space.folder / write.__name__, write, nodes=months.new_people, edges=months.new_ties)
        added = months.predict(f"predict.add={write.__name__}", ranks=ranks)
        np.testing.assert_allclose(added.logits, whole.logits, atol=1e-5)

    months.new_people[["id"]].to_csv(space.folder / "asked.csv", index=False)
    asked = months.predict("predict.add=as_parquet", "predict.vertices=asked.csv")
    assert [row["id"] for row in asked.predictions] == list(months.new_people["id"])
    np.testing.assert_allclose(asked.logits, whole.logits[OLD:], atol=1e-5)


TYPED = [
    "dataset.vertices={person: {file: people.csv, id: id, label: label}}",
    "dataset.relations={calls: {file: calls.csv, source: {person: source}, target: {person: target}},"
    " lives_in: {source: person, target: {city: city}}}",
]


def test_rows_join_linked_tables(space):
    months = Months(space, *TYPED, names=("people", "calls"))
    save(space.folder / "new", people=months.new_people, calls=months.new_ties)
    np.testing.assert_allclose(
        months.predict("predict.add=new").logits, months.predict("dataset.path=all").logits, atol=1e-5
    )

    save(space.folder / "new", people=months.new_people.drop(columns="city"))
    assert "new/people.csv: there is no column 'city'" in months.refusal("predict.add=new")
    save(space.folder / "new", people=months.new_people[:-1])
    assert "new/calls.csv:10: 2 of its" in months.refusal("predict.add=new")


def test_rows_join_the_graph_of_a_link_model(space):
    months = Months(space, "dataset.task=link", "dataset.columns.ignore=[label, split, minutes]")
    save(space.folder / "new", nodes=months.new_people, edges=months.new_ties)
    np.testing.assert_allclose(
        months.predict("predict.add=new").logits, months.predict("dataset.path=all").logits, atol=1e-5
    )


def test_no_added_row_is_lost_or_misread(space, months):
    new = months.new_people
    for number, (tables, message) in enumerate(
        [
            ({}, ": predict.add finds no table here"),
            ({"edges": pd.DataFrame()}, "/edges.csv: the file is empty"),
            ({"customers": new}, "/customers.csv: no table of the dataset"),
            ({"nodes": new.drop(columns="income")}, "/nodes.csv: there is no column 'income'"),
            ({"nodes": new.assign(income=[1, 2, "much", 4, 5])}, "/nodes.csv:4: the column 'income' has 'much'"),
            ({"nodes": months.people[OLD - 1 :]}, f"/nodes.csv:2: column 1 ('id') is 'c{OLD - 1}'; line {OLD + 1} of "),
            ({"edges": months.new_ties}, f"/edges.csv:2: the edge names the vertex 'c{OLD}'"),
        ]
    ):
        save(space.folder / f"new{number}", **tables)
        assert f"new{number}{message}" in months.refusal(f"predict.add=new{number}")


def test_a_column_that_has_lost_its_values_is_refused_until_it_is_accepted(space, months):
    changes = [("nodes", column, None, "is empty") for column in ("income", "city", "tags", "since", "bonus")]
    changes += [("nodes", "city", "OSL", "has values"), ("nodes", "tags", "p|q", "has values")]
    for name, column, value, fault in [*changes, ("edges", "minutes", None, "is empty")]:
        tables = {"nodes": months.people, "edges": months.ties}
        save(space.folder / "later", **{**tables, name: tables[name].assign(**{column: value})})
        message = months.refusal("dataset.path=later")
        assert f"later/{name}.csv: the column '{column}' {fault}" in message
        assert f"predict.changed_columns={column} " in message
    assert len(months.predict("dataset.path=later", "predict.changed_columns=minutes").logits) == ALL


def test_a_few_added_rows_are_judged_by_themselves_and_with_room_for_chance(space, months):
    save(space.folder / "new", nodes=months.new_people.assign(income=None))
    assert "new/nodes.csv: the column 'income' is empty in 5 of 5 rows" in months.refusal("predict.add=new")

    save(space.folder / "new", nodes=months.new_people[:2].assign(bonus=None, city="Kyiv"))
    assert len(months.predict("predict.add=new").logits) == OLD + 2
