"""Write the made-up tables of churn.yaml and ratings.yaml: a shop's customers, products and orders over 51 months."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

MONTHS, DAYS, FIRST_DAY = 51, 30, np.datetime64("2021-01-01")
MONTHS_STAYED = {"trial": 3, "basic": 8, "plus": 20}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--orders", type=int, default=50_000)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    customers, products = args.orders // 25, args.orders // 250

    plans = rng.integers(3, size=customers)
    joined = rng.integers(MONTHS * DAYS, size=customers)
    stay = 1 + rng.exponential(DAYS * np.array(list(MONTHS_STAYED.values()))[plans])
    stay = np.minimum(stay, MONTHS * DAYS - joined)
    appetite = stay * rng.gamma(2, size=customers)
    customer = rng.choice(customers, args.orders, p=appetite / appetite.sum())
    product = (products * rng.random(args.orders) ** 2).astype(int)
    day = joined[customer] + (stay[customer] * rng.random(args.orders)).astype(int)
    prices = rng.lognormal(3, 1, products).round(2)

    # At the end of each month, each of its buyers is asked about: is there no order in the next?
    bought = np.unique(day // DAYS * customers + customer)
    asked = bought[bought < (MONTHS - 1) * customers]
    pairs = np.unique(customer * products + product)
    rater, rated = np.divmod(pairs, products)
    tastes, styles = rng.normal(size=(customers, 2)), rng.normal(size=(products, 2))
    liking = tastes[rater, 0] + styles[rated, 0] + tastes[rater, 1] * styles[rated, 1] + rng.normal(size=len(pairs))

    tables = {
        "customers": {
            "customer_id": np.arange(customers),
            "plan": np.array(list(MONTHS_STAYED))[plans],
            "joined": FIRST_DAY + joined,
        },
        "products": {
            "product_id": np.arange(products),
            "aisle": rng.choice(list("ABCDEFGH"), products),
            "price": prices,
        },
        "orders": {
            "order_id": np.arange(args.orders),
            "customer_id": customer,
            "product_id": product,
            "date": FIRST_DAY + day,
            "amount": (prices[product] * rng.integers(1, 4, args.orders)).round(2),
        },
        "churn": {
            "customer_id": asked % customers,
            "date": FIRST_DAY + ((asked // customers + 1) * DAYS - 1),
            "left": np.where(np.isin(asked + customers, bought), "no", "yes"),
        },
        "ratings": {
            "customer_id": rater,
            "product_id": rated,
            "stars": (3 + liking / 2).round().clip(1, 5).astype(int),
        },
    }
    args.out.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(args.out / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
