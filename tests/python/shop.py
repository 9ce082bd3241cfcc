"""A small shop in dated tables, whose customers stop ordering at some time."""

import copy
import csv
from datetime import date, timedelta

import numpy as np

DAYS = range(90, 360, 30)  # of the labels
LAST_TRAINED = 210
DATASET = {
    "vertices": {
        "customer": {"file": "customers.csv", "id": "customer"},
        "product": {"file": "products.csv", "id": "product"},
        "order": {"file": "orders.csv", "id": "order", "time": "placed"},
        "item": {"file": "items.csv", "id": "item", "time": {"order": "order"}},
        "page": {},
    },
    "relations": {
        "placed_by": {"source": "order", "target": "customer"},
        "part_of": {"source": "item", "target": "order"},
        "is": {"source": "item", "target": "product"},
        "bought_by": {"source": "item", "target": "customer"},
        "viewed": {"file": "views.csv", "source": "customer", "target": {"page": "page"}, "time": "seen"},
    },
    "labels": {"file": "churn.csv", "vertex": {"customer": "customer"}, "time": "asked", "label": "leaves"},
}


def day(number):
    return str(date(2024, 1, 1) + timedelta(int(number)))


def shop_tables(customers=40, seed=0):
    """By file: its rows, in no order of time. A customer leaves if no order follows within 30 days."""
    rng = np.random.default_rng(seed)
    lasts = rng.integers(60, 500, customers)
    orders = [(one, when) for one, last in enumerate(lasts) for when in range(min(last, 400)) if rng.random() < 0.06]
    orders = [orders[place] for place in rng.permutation(len(orders))]
    rows = {
        "customers": [{"customer": f"c{one}", "age": rng.integers(18, 80)} for one in range(customers)],
        "products": [{"product": f"p{one}", "price": round(rng.random() * 9, 2)} for one in range(12)],
        "orders": [
            {"order": f"o{number}", "customer": f"c{one}", "placed": day(when), "total": round(rng.random(), 3)}
            | {"paid": rng.choice(["card", "cash", "voucher"] if when > 200 else ["card", "cash"])}
            for number, (one, when) in enumerate(orders)
        ],
        "items": [
            {"item": f"i{number}-{part}", "order": f"o{number}", "customer": f"c{one}"}
            | {"product": f"p{rng.integers(12)}", "amount": round(rng.random(), 3)}
            for number, (one, _) in enumerate(orders)
            for part in range(rng.integers(1, 3))
        ],
        "views": [
            {"customer": f"c{one}", "page": f"page{rng.integers(1 + when // 40)}", "seen": day(when)}
            for one, when in orders[::2]
        ],
        "churn": [
            {"customer": f"c{one}", "asked": day(asked)}
            | {"leaves": int(not any(other == one and asked < when <= asked + 30 for other, when in orders))}
            for asked in DAYS
            for one in range(customers)
        ],
    }
    return {f"{name}.csv": table for name, table in rows.items()}


TABLES = shop_tables()


def write_tables(folder, tables, **dialect):
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        with (folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], **dialect)
            writer.writeheader()
            writer.writerows(rows)
    return folder


def with_another_future(tables, after, seed):
    """Of the rows after that day, half are gone, and the others have other values and partners."""
    rng = np.random.default_rng(seed)
    later = {row["order"] for row in tables["orders.csv"] if row["placed"] > day(after)}
    gone = {order for order in sorted(later) if rng.random() < 0.5}

    def redrawn(row):
        others = {"customer": f"c{rng.integers(5)}", "total": 1e4 * rng.random(), "amount": -50, "paid": "gold"}
        others |= {"product": "p3", "page": f"page{rng.integers(30)}"}
        return {column: others.get(column, cell) for column, cell in row.items()}

    changed = {
        name: [redrawn(row) if row["order"] in later else row for row in tables[name] if row["order"] not in gone]
        for name in ("orders.csv", "items.csv")
    }
    views = [row for row in tables["views.csv"] if row["seen"] <= day(after) or rng.random() < 0.5]
    return tables | changed | {"views.csv": [redrawn(row) if row["seen"] > day(after) else row for row in views]}


def configure(space, dataset=DATASET, tables=TABLES):
    write_tables(space.folder / "shop", tables)
    settings = {"model": {"hidden": 8}, "train": {"epochs": 2, "lr": 0.002}, "plan": {"drop_ranks": False}}
    space.write_yaml("job.yaml", {"dataset": {"path": "shop", **dataset}, **settings})
    return space


def without(*paths):
    dataset = copy.deepcopy(DATASET)
    for *tables, key in (path.split(".") for path in paths):
        entry = dataset
        for table in tables:
            entry = entry[table]
        del entry[key]
    return dataset


def with_times(rows, column, spell):
    return [{name: cell for name, cell in row.items() if name != column} | spell(row[column]) for row in rows]
