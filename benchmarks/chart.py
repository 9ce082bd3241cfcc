"""Draw the log of clusters.py as a chart: time, and bytes on the slowest link, as each technique is added."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
from common import WORK, median_runs

LABELS = {
    "baseline": "baseline (DGL, equal parts)",
    "equal": "Graft, equal parts",
    "tree": "+ top-down mapping",
    "relay": "+ relays",
    "sums": "+ partial sums",
    "graft": "+ replication",
}
COLOURS = ["#8c8c8c", "#c6dbef", "#9ecae1", "#6baed6", "#3182bd", "#08519c"]
PANELS = {"seconds": ("seconds an epoch", 0.3), "megabytes": ("MB an epoch on the slowest link", 0.01)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--log", type=Path, default=WORK / "clusters.jsonl")
    parser.add_argument("--graph", default="github")
    parser.add_argument("--model", default="gcn")
    args = parser.parse_args()
    records = [json.loads(line) for line in args.log.read_text().splitlines()]
    cases = {key[2:]: run for key, run in median_runs(records).items() if key[:2] == (args.graph, args.model)}
    clusters = sorted({cluster for cluster, _ in cases if all((cluster, variant) in cases for variant in LABELS)})

    figure, axes = plt.subplots(2, 1, figsize=(9, 6), sharex=True, layout="constrained")
    for axis, (key, (title, least)) in zip(axes, PANELS.items(), strict=True):
        for index, (variant, label) in enumerate(LABELS.items()):
            values = [cases[cluster, variant][key] for cluster in clusters]
            places = [place + (index - 2.5) * 0.15 for place in range(len(clusters))]
            bars = axis.bar(places, [max(value, least) for value in values], 0.14, label=label, color=COLOURS[index])
            axis.bar_label(bars, [f"{value:.0f}" if value >= 10 else f"{value:.1f}" for value in values], fontsize=7)
        axis.set(yscale="log", ylabel=title, ylim=(least, None))
        axis.spines[["top", "right"]].set_visible(False)
    axes[1].set_xticks(range(len(clusters)), clusters)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(f"{args.model.upper()} on {args.graph}, on clusters emulated on one machine (log scales)")
    figure.savefig(args.out, dpi=110)


if __name__ == "__main__":
    main()
