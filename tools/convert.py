#!/usr/bin/env python3
"""Convert a file that Graft does not read into CSV, which it does.

A graph becomes a folder with nodes.csv and edges.csv, with its attributes as columns; that needs NetworkX. An
undirected edge is written both ways. A Parquet table becomes one CSV file; that needs PyArrow.
"""

import argparse
import csv
import gzip
import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

GRAPH_FORMATS = ["gml", "graphml", "gexf", "pajek", "node-link"]


def read_graph(path: Path, form: str) -> Any:
    import networkx as nx

    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        if form == "gml":
            return nx.read_gml(file, label="id")
        if form == "node-link":
            content = json.load(file)
            return nx.node_link_graph(content, edges="links" if "links" in content else "edges")
        return {"graphml": nx.read_graphml, "gexf": nx.read_gexf, "pajek": nx.read_pajek}[form](file)


def write_table(path: Path, keys: list[str], rows: Iterable[tuple[list[Any], Mapping[str, Any]]]) -> None:
    """Each row has the values of `keys`, and attributes; one that is named like a key is renamed."""
    listed = list(rows)
    names = list(dict.fromkeys(name for _, attributes in listed for name in attributes))
    with path.open("x", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*keys, *(f"own_{name}" if str(name).lower() in keys else name for name in names)])
        writer.writerows([*values, *(attributes.get(name, "") for name in names)] for values, attributes in listed)


def without_drawing(graph: Any, form: str) -> Any:
    """These formats number and caption a vertex, and place it on a page. None of that is a feature or a class."""
    import networkx as nx

    for _, attributes in graph.nodes(data=True):
        for name in {"gml": ["graphics"], "gexf": ["viz"], "pajek": ["id", "x", "y", "shape"]}.get(form, []):
            attributes.pop(name, None)
    captions = nx.get_node_attributes(graph, "label")
    if form not in ("gml", "gexf") or len(set(map(str, captions.values()))) < len(graph):
        return graph
    for _, attributes in graph.nodes(data=True):
        del attributes["label"]
    return nx.relabel_nodes(graph, captions)


def convert_graph(path: Path, form: str, folder: Path) -> None:
    graph = without_drawing(read_graph(path, form), form).to_directed()
    folder.mkdir()
    write_table(folder / "nodes.csv", ["id"], (([vertex], data) for vertex, data in graph.nodes(data=True)))
    write_table(folder / "edges.csv", ["source", "target"], (([s, t], data) for s, t, data in graph.edges(data=True)))


def convert_parquet(path: Path, table: Path) -> None:
    import pyarrow.csv
    import pyarrow.parquet

    content = pyarrow.parquet.read_table(path)
    with table.open("xb") as file:
        pyarrow.csv.write_csv(content, file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--format", required=True, choices=[*GRAPH_FORMATS, "parquet"])
    parser.add_argument("file", type=Path)
    parser.add_argument("out", type=Path, help="the new folder, or for Parquet the new file")
    args = parser.parse_args()
    if args.out.exists():
        sys.exit(f"graft-convert: {args.out} exists; name a new one")
    try:
        if args.format == "parquet":
            convert_parquet(args.file, args.out)
        else:
            convert_graph(args.file, args.format, args.out)
    except ImportError as error:
        sys.exit(f"graft-convert: {error}; install it with pip or conda")
    except Exception as error:  # the readers have no common type of error
        sys.exit(f"graft-convert: {args.file} cannot be converted from {args.format}: {error}")
    print(f"The tables are in {args.out}")


if __name__ == "__main__":
    main()
