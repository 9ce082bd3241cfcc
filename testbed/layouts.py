#!/usr/bin/env python3
"""Print a random cluster for the testbed.

    layouts.py SEED > cluster.json

It has 3 to 8 hosts in 1 to 4 sites, which may have one host and may nest. Directions may differ, some pairs are slow,
and no path takes more than 80 ms. The rates are such that links, and not the hosts' CPU quotas, limit them.
"""

import argparse
import itertools
import json
import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

from testbed import directions, uplinks_of

Layout = dict[str, Any]
MOST_MS = 80


def random_layout(seed: int) -> Layout:
    dice = random.Random(seed)

    def rates(least: float, most: float) -> float | list[float]:
        mbit = round(math.exp(dice.uniform(math.log(least), math.log(most))))
        return dice.sample([mbit, max(5, mbit // dice.randint(2, 4))], 2) if dice.random() < 0.3 else mbit

    count = dice.randint(3, 8)
    sites = dice.randint(1, min(4, count))
    site_of = dice.sample([*range(sites), *dice.choices(range(sites), k=count - sites)], count)
    weights = [dice.choice([1, 1, 2]) for _ in range(count)]
    layout: Layout = {
        "hosts": [
            {
                "cores": round(0.9 * weight / sum(weights), 3),
                "mbit": rates(20, 200) if dice.random() < 0.3 else 300,
                "site": site,
            }
            for weight, site in zip(weights, site_of, strict=True)
        ],
        "uplinks": [
            {
                "mbit": rates(15, 150),
                "ms": 0 if dice.random() < 0.25 else dice.randint(2, MOST_MS // (sites - 1)),
                "parent": dice.randrange(site),
            }
            for site in range(1, sites)
        ],
    }
    truth = true_links(layout)
    layout["slow_pairs"] = [
        [a, b, max(2, round(min(lone_mbit(truth, a, b), lone_mbit(truth, b, a)) / dice.uniform(2.5, 10)))]
        for a, b in dice.sample(list(itertools.combinations(range(count), 2)), dice.randint(0, 2))
    ]
    return layout


def true_links(layout: Mapping[str, Any], devices: Sequence[Mapping[str, Any]] = ()) -> Layout:
    """The content of a cluster file with the layout's links, and with the rest of each rank from `devices`."""
    uplinks = uplinks_of(layout)

    def lies_behind(site: int, uplink: int) -> bool:
        return site == uplink or (site != 0 and lies_behind(uplinks[site]["parent"], uplink))

    return {
        "version": 2,
        "latencies": "sum",
        "ranks": [
            {**(devices[rank] if devices else {}), "mbit": host["mbit"], "latency_ms": 0.05}
            for rank, host in enumerate(layout["hosts"])
        ],
        "uplinks": [
            {
                "ranks": [rank for rank, host in enumerate(layout["hosts"]) if lies_behind(host.get("site", 0), site)],
                "mbit": uplink["mbit"],
                "latency_ms": uplink["ms"],
            }
            for site, uplink in uplinks.items()
        ],
        "pairs": [{"ranks": [a, b], "mbit": mbit, "latency_ms": 0} for a, b, mbit in layout.get("slow_pairs", [])],
    }


def lone_mbit(cluster: Mapping[str, Any], sender: int, receiver: int) -> float:
    """What a flow gets alone, by the content of a cluster file."""
    limits = [directions(cluster["ranks"][sender]["mbit"])[0], directions(cluster["ranks"][receiver]["mbit"])[1]]
    for uplink in cluster.get("uplinks", []):
        if (sender in uplink["ranks"]) != (receiver in uplink["ranks"]):
            limits.append(directions(uplink["mbit"])[receiver in uplink["ranks"]])
    for pair in cluster.get("pairs", []):
        if {sender, receiver} == set(pair["ranks"]):
            limits.append(directions(pair["mbit"])[receiver == pair["ranks"][0]])
    return min(limits)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seed", type=int)
    print(json.dumps(random_layout(parser.parse_args().seed), indent=1))
