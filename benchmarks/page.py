"""Measure the tables of docs/benchmarks.md, and write each between its markers as soon as it is done. Needs root."""

import argparse
import contextlib
import itertools
import multiprocessing
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import accuracy
import attach
import batches
import clusters
import databases
import launchers
import links
import numpy as np
import relations
import scale
import single
import tables
import traffic
import width
from common import CORES, DGL_PYTHON, HERE, WORK, graph, output_of
from results import Table, beside_peers, beside_published, show

PAGE = HERE.parent / "docs" / "benchmarks.md"
CLUSTERS = ["two-sites", "strong-but-far", "mesh", "ragged"]


def graph_sizes() -> Table:
    rows = []
    for name in ("github", "citation", "dense", "retail", "relations", "real-facebook", "catalog", "big-catalog"):
        x, edges = (np.load(graph(name) / f"{array}.npy", mmap_mode="r") for array in ("x", "edge_index"))
        rows.append([name, len(x), edges.shape[1], x.shape[1]])
    return Table(["Graph", "Vertices", "Directed edges", "Features"], rows)


def one_process() -> Table:
    os.environ["OMP_NUM_THREADS"] = str(CORES)
    cases = [*itertools.product(["citation", "dense"], ["gcn", "sage"]), ("github", "gat")]
    return beside_peers([single.compare(name, model)[0] for name, model in cases])


def unequal_clusters() -> Table:
    runs = [("github", "gcn", variant) for variant in ("baseline", "default", clusters.PARTS)]
    records = [record for cluster in CLUSTERS for record in clusters.measure(cluster, runs)]
    return clusters.beside_rivals(clusters.cases_of(records))


def techniques() -> Table:
    runs = [("github", "gcn", variant) for variant in clusters.TECHNIQUES]
    return clusters.by_technique(clusters.cases_of(clusters.measure("two-sites", runs)))


# In the order of their importance, which is that in which they run.
PARTS: dict[str, Callable[[], Table]] = {
    "graphs": graph_sizes,
    "single": one_process,
    "sooner": lambda: batches.sooner(seeds_on_largest=1),
    "batch-accuracy": batches.final_accuracy,
    "batch-hosts": batches.hosts,
    "lightgcn": batches.lightgcn,
    "few-vertices": batches.few_vertices,
    "clusters": unequal_clusters,
    "torchrun": launchers.epochs,
    "sites": traffic.sites,
    "quotas": traffic.quotas,
    "uplink": traffic.uplink,
    "generated": traffic.generated,
    "int8": accuracy.compare,
    "techniques": techniques,
    "width": lambda: width.compare(["github"], list(width.MODELS)),
    "attached": attach.built_in,
    "scripts": attach.scripts,
    "links-and-types": lambda: beside_peers([links.compare("github"), relations.compare("relations")]),
    "databases": databases.accuracy,
    "dated-epochs": databases.epochs,
    "tables": lambda: tables.importing([1_000_000]),
    "accuracy": lambda: beside_published([*links.autoencoder().rows, relations.aifb()]),
    "planning": lambda: scale.planning(["retail"]),
}
ON_THE_TESTBED = {
    "attached",
    "torchrun",
    "batch-hosts",
    "clusters",
    "sites",
    "quotas",
    "uplink",
    "generated",
    "techniques",
}


def machine() -> str:
    cpu = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = cpu["flags"].split()
    cores = f"{CORES} virtual cores" if "hypervisor" in flags else f"{CORES} cores"
    vectors = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "no AVX2"
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    own = [line for line in output_of(["graft", "--version"]).splitlines() if line.startswith(("Open MPI", "LibTorch"))]
    ask = "from importlib.metadata import version as v; print('DGL', v('dgl'), 'on PyTorch', v('torch'))"
    peers = [f"PyG {version('torch_geometric')}", f"pandas {version('pandas')}", output_of([DGL_PYTHON, "-c", ask])]
    libraries = ", ".join(name.strip() for name in (*own, *peers))
    return f"Measured on {cores} of {cpu['model name']} ({vectors}) with {gib:.0f} GiB.\nLibraries: {libraries}."


def split_page(page: Path, region: str) -> tuple[str, str, str]:
    """The text up to a region, in it, and after it."""
    match = re.fullmatch(rf"(.*<!-- {region} -->\n)(.*?)(<!-- /{region} -->.*)", page.read_text(), re.DOTALL)
    if not match:
        sys.exit(f"{page} needs the lines <!-- {region} --> and <!-- /{region} -->")
    return match[1], match[2].strip(), match[3]


def write(page: Path, region: str, text: str) -> None:
    before, _, after = split_page(page, region)
    page.write_text(before + (f"\n{text}\n\n" if text else "") + after)


def measure(part: str, page: Path) -> None:
    os.setsid()  # so that one signal reaches all that this part starts
    table = PARTS[part]()
    show(table)
    write(page, part, str(table))


def succeeds(part: str, page: Path, limit_minutes: float) -> bool:
    """A part has a process of its own, so that the others go on if it fails or hangs."""
    process = multiprocessing.get_context("fork").Process(target=measure, args=(part, page))
    process.start()
    try:
        process.join(60 * limit_minutes)
    finally:
        if process.pid and process.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.join(30)
            process.kill()
    return process.exitcode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), help="measure only these, and keep the other tables")
    parser.add_argument("--limit", type=float, default=45, help="the minutes after which a part is stopped")
    parser.add_argument("--page", type=Path, default=PAGE, help="write into this copy of the page")
    args = parser.parse_args()
    parts = args.parts or list(PARTS)
    if os.geteuid() != 0 and ON_THE_TESTBED.intersection(parts):
        parser.error("the testbed needs root; run this with sudo")
    here, there = machine(), split_page(args.page, "machine")[1]
    if args.parts and there not in ("", here):
        parser.error(f"the page is of another machine, so measure all of it, without --parts. This one gives:\n{here}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that a testbed is removed
    WORK.mkdir(parents=True, exist_ok=True)

    if not args.parts:
        for part in parts:
            write(args.page, part, "")  # or a part that fails would leave the figures of an earlier run
    write(args.page, "machine", here)
    print(here)
    failed = []
    for part in parts:
        print(f"\n# {part}", flush=True)
        start = time.perf_counter()
        if not succeeds(part, args.page, args.limit):
            failed.append(part)
        outcome = "FAILED after" if part in failed else "took"
        print(f"\n{part} {outcome} {(time.perf_counter() - start) / 60:.1f} minutes", flush=True)
    if failed:
        sys.exit(f"Run the failed parts again with --parts {' '.join(failed)}")


if __name__ == "__main__":
    main()
