"""Encode the table of tables.py with pandas and scikit-learn, into a sparse matrix as Graft does, and save it."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def date_features(dates: pd.DataFrame) -> np.ndarray:
    days = dates.to_numpy("datetime64[D]").astype(np.float32)
    angles = [2 * np.pi * days / period for period in (365.2425, 7)]
    return np.hstack([days, *map(np.sin, angles), *map(np.cos, angles)])


def main() -> None:
    path, out = map(Path, sys.argv[1:])
    names = pd.read_csv(path, nrows=0).columns

    def named(kind: str) -> list[str]:
        return [name for name in names if name.startswith(kind)]

    types = dict.fromkeys([*named("category"), "label"], "category")
    table = pd.read_csv(path, dtype=types, parse_dates=named("date"))
    encoder = ColumnTransformer(
        [
            ("number", make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), named("number")),
            ("amount", make_pipeline(FunctionTransformer(np.log1p), StandardScaler()), named("amount")),
            ("category", OneHotEncoder(min_frequency=10, handle_unknown="infrequent_if_exist"), named("category")),
            ("flag", "passthrough", named("flag")),
            ("date", make_pipeline(FunctionTransformer(date_features), StandardScaler()), named("date")),
        ]
    )
    train = np.random.default_rng(0).random(len(table)) < 0.6
    x = encoder.fit(table[train]).transform(table)

    out.mkdir()
    arrays = {"x_indptr": x.indptr, "x_indices": x.indices, "x_data": x.data.astype(np.float32), "train_mask": train}
    for name, array in (arrays | {"y": table["label"].cat.codes, "ids": table["id"].to_numpy("S")}).items():
        np.save(out / name, array)


if __name__ == "__main__":
    main()
