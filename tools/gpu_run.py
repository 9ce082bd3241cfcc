"""Runs Graft's checks on this machine's GPU, and then its benchmarks. It fails if a check does.

Each part takes under eight minutes, and writes its output into the folder of results as it goes. With
GRAFT_EMULATE_GPUS set, it rehearses on emulated GPUs and a small graph.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_SECONDS = 470
IS_REHEARSAL = "GRAFT_EMULATE_GPUS" in os.environ

Command = list[str | Path]


def gpu_tests(selection: str) -> Command:
    kind = "emulated" if IS_REHEARSAL else "real"
    tests = ROOT / "tests" / "python" / "test_gpu.py"
    return [
        sys.executable,
        "-m",
        "pytest",
        "-v",
        "-rs",
        "-p",
        "no:cacheprovider",
        tests,
        "-k",
        f"{kind} and {selection}",
    ]


def benchmark(graph: str, *arguments: str) -> Command:
    return [sys.executable, ROOT / "benchmarks" / "gpu.py", "--graphs", graph, *arguments]


CHECKS: dict[str, Command] = {
    "doctor": ["graft", "doctor"],
    "kernels": ["runtime_tests", f"--gtest_filter={'Emulated' if IS_REHEARSAL else 'Real'}Gpu.*"],
    "training": gpu_tests("not sanitizer and not a_module"),
    "python": gpu_tests("a_module"),
    "sanitizer": gpu_tests("sanitizer"),
}
# The sizes of ogbn-arxiv, Reddit and ogbn-products.
BENCHMARKS: dict[str, Command] = {
    "citation": benchmark("citation", "--in-all-ways"),
    "social": benchmark("social", "--models", "gcn"),
    "products-aggregation": benchmark("products", "--parts", "aggregation"),
    "products-step": benchmark("products", "--parts", "step", "--models", "gcn"),
}
if IS_REHEARSAL:
    BENCHMARKS = {"generated": benchmark("generated", "--in-all-ways", "--models", "gcn", "--widths", "40")}


def run_part(name: str, command: Command, results: Path) -> bool:
    log = results / f"{name}.txt"
    start = time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, start_new_session=True)
        try:
            verdict = "passed" if process.wait(MOST_SECONDS) == 0 else "FAILED"
        except subprocess.TimeoutExpired:
            verdict = "RAN OUT OF TIME"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

    text = log.read_text(errors="replace")
    if name == "doctor" and verdict == "passed" and "all kernels match the reference" not in text:
        verdict = "FAILED: there is no GPU that this build drives"
    if verdict == "passed" and " skipped" in text and " passed" not in text:
        verdict = "passed nothing: it was skipped"
    line = f"{name}: {verdict}, in {time.monotonic() - start:.0f} s"
    with (results / "summary.txt").open("a") as summary:
        print(line, file=summary)
    print(line if verdict == "passed" and name in CHECKS else f"{text[-6000:]}{line}", flush=True)
    return verdict.startswith("passed")


def main() -> None:
    parts = CHECKS | BENCHMARKS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"checks, benchmarks, or any of: {', '.join(parts)}")
    parser.add_argument(
        "--results", type=Path, default=Path(os.environ.get("OUT", "gpu-results")), help="default: $OUT, or gpu-results"
    )
    args = parser.parse_args()
    groups = {"checks": [*CHECKS], "benchmarks": [*BENCHMARKS]}
    names = [name for given in args.parts or groups for name in groups.get(given, [given])]
    if unknown := [name for name in names if name not in parts]:
        parser.error(f"there is no part {unknown[0]}; see --help")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the part's processes end too
    args.results.mkdir(parents=True, exist_ok=True)
    failed: list[str] = []
    for name in names:
        if name in BENCHMARKS and any(one in CHECKS for one in failed):
            break  # the speed of a wrong result says nothing
        if not run_part(name, parts[name], args.results):
            failed.append(name)
        if failed == ["doctor"]:
            break
    sys.exit(f"Failed: {', '.join(failed)}. The results are in {args.results}" if failed else None)


if __name__ == "__main__":
    main()
