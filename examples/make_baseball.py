"""Write the made-up tables of baseball.yaml: players, and the seasons that pairs of them spent in one team."""

import argparse
import csv
import datetime
import itertools
import math
import random
from collections import Counter, defaultdict
from pathlib import Path

COUNTRIES = {"USA": 70, "D.R.": 12, "Venezuela": 8, "Cuba": 4, "Japan": 3, "Panama": 1, "Aruba": 0.3}
POSITIONS = ["P", "C", "1B", "2B", "3B", "SS", "OF"]


def write(path: Path, rows: list[dict[str, object]]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--players", type=int, default=600)
    args = parser.parse_args()
    rng = random.Random(0)
    strengths = [rng.gauss(0, 1) for _ in range(args.players // 30)]

    players: list[dict[str, object]] = []
    rosters = defaultdict(list)
    for number in range(args.players):
        team, first = rng.randrange(len(strengths)), rng.randrange(1990, 2015)
        talent = rng.gauss(0.6 * strengths[team], 0.8)
        for year in range(first, first + max(1, round(rng.gauss(3 + talent, 1)))):
            rosters[team, year].append(f"p{number:03}")
        players.append(
            {
                "playerID": f"p{number:03}",
                "retroID": f"r{rng.getrandbits(24):06x}",
                "country": rng.choices(list(COUNTRIES), list(COUNTRIES.values()))[0],
                "league": ["AL", "NL", "NA"][team % 3],
                "bats": rng.choice("RRRLLB"),
                "positions": "|".join(rng.sample(POSITIONS, rng.choice([1, 1, 2, 3]))),
                "weight": round(rng.gauss(195, 20)) if rng.random() < 0.95 else "",
                "debut": datetime.date(first, 4, 1) + datetime.timedelta(rng.randrange(180)),
                "salary": round(math.exp(rng.gauss(13.5 + talent, 0.6)), -3) if rng.random() < 0.8 else "",
                "all_star": "yes" if talent > 1.1 else "no",
            }
        )

    seasons = Counter(pair for roster in rosters.values() for pair in itertools.combinations(roster, 2))
    args.out.mkdir(exist_ok=True)
    write(args.out / "players.csv", players)
    write(args.out / "teammates.csv", [{"player": a, "teammate": b, "seasons": n} for (a, b), n in seasons.items()])


if __name__ == "__main__":
    main()
