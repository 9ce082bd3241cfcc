"""Runs Graft's checks on this machine's GPU, and then its headline benchmarks. It fails if a check does.

One call takes under nine minutes, and writes one archive with each part's output and a summary. The checks run side by
side, and the benchmarks one after another in the time that is left. With GRAFT_EMULATE_GPUS set, it rehearses on
emulated GPUs and a small graph.
"""

import argparse
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_SECONDS = 500  # Unpacking comes before.
MOST_SECONDS_FOR_CHECKS = 330
ARCHIVE = "gpu-results.tar.gz"
IS_REHEARSAL = "GRAFT_EMULATE_GPUS" in os.environ

Command = list[str | Path]


def gpu_tests(selection: str) -> Command:
    kind = "emulated and not synchronisation" if IS_REHEARSAL else "real"
    pytest = [sys.executable, "-m", "pytest", "-v", "-rs", "-p", "no:cacheprovider"]
    return [*pytest, ROOT / "tests" / "python" / "test_gpu.py", "-k", f"{kind} and ({selection})"]


def benchmark(graph: str, *arguments: str) -> Command:
    return [sys.executable, ROOT / "benchmarks" / "gpu.py", "--graphs", graph, "--models", "gcn", *arguments]


# Words in the names of tests. The part `training` has all others.
GROUPS = {
    "models": "alone or further",
    "links-and-types": "links or relations",
    "python": "a_module and not attached",
    "attach-and-batches": "attached or batches",
    "sanitizer": "sanitizer",
}
CHECKS: dict[str, Command] = {
    "kernels": ["runtime_tests", f"--gtest_filter={'Emulated' if IS_REHEARSAL else 'Real'}Gpu.*"],
    "training": gpu_tests(" and ".join(f"not ({words})" for words in GROUPS.values())),
    **{name: gpu_tests(words) for name, words in GROUPS.items() if not (IS_REHEARSAL and name == "sanitizer")},
}
# The graphs have the sizes of ogbn-arxiv, ogbn-products and Reddit. The first word of a name is its graph.
HEADLINES: dict[str, Command] = {
    "citation": benchmark("citation", "--in-all-ways", "--widths", "40", "256"),
    "products-step": benchmark("products", "--parts", "step"),
}
FURTHER: dict[str, Command] = {
    "products-aggregation": benchmark("products", "--parts", "aggregation"),
    "social": benchmark("social"),
}
if IS_REHEARSAL:
    HEADLINES, FURTHER = {"generated": benchmark("generated", "--in-all-ways", "--widths", "40")}, {}


class Parts:
    """Runs parts before a deadline, and keeps their output."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.start = time.monotonic()
        self._running: set[int] = set()
        self._has_ended = False

    def run(self, name: str, command: Command, deadline: float = MOST_SECONDS) -> bool:
        start, log = time.monotonic(), self.folder / f"{name}.txt"
        verdict = self._outcome(command, log, self.start + deadline - start)
        text = log.read_text(errors="replace")
        if name == "doctor" and verdict == "passed" and "all kernels match the reference" not in text:
            verdict = "FAILED: there is no GPU that this build drives"
        if verdict == "passed" and " skipped" in text and " passed" not in text:
            verdict = "passed nothing: it was skipped"
        line = f"{name}: {verdict}, in {time.monotonic() - start:.0f} s"
        shown = f"{text[-6000:]}{line}" if verdict != "passed" or name in HEADLINES | FURTHER else line
        with (self.folder / "summary.txt").open("a") as summary:
            print(shown, file=summary)
        print(shown, flush=True)
        return not verdict.startswith("FAILED") and (verdict.startswith("passed") or name not in CHECKS)

    def end(self) -> None:
        self._has_ended = True
        for group in [*self._running]:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def _outcome(self, command: Command, log: Path, seconds: float) -> str:
        with log.open("w") as output:
            if seconds <= 0 or self._has_ended:
                return "NOT STARTED, for lack of time"
            process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, start_new_session=True)
        self._running.add(process.pid)
        try:
            verdict = "passed" if process.wait(seconds) == 0 else "FAILED"
        except subprocess.TimeoutExpired:
            verdict = "RAN OUT OF TIME"
            os.killpg(process.pid, signal.SIGKILL)
        self._running.remove(process.pid)
        return verdict


def making_graphs(benchmarks: Iterable[str]) -> Command:
    code = "import sys; sys.path.insert(0, sys.argv[1]); import common; [*map(common.graph, sys.argv[2:])]"
    return [
        sys.executable,
        "-c",
        code,
        ROOT / "benchmarks",
        *dict.fromkeys(name.partition("-")[0] for name in benchmarks),
    ]


def run_all(parts: Parts, checks: list[str], benchmarks: list[str]) -> list[str]:
    """Returns those that have failed."""
    if not parts.run("doctor", ["graft", "doctor"]):
        return ["doctor"]
    deadline = MOST_SECONDS_FOR_CHECKS if benchmarks else MOST_SECONDS
    with ThreadPoolExecutor(max(2, len(os.sched_getaffinity(0)) // 2)) as pool:
        try:
            pool.submit(parts.run, "graphs", making_graphs(benchmarks), deadline)
            outcomes = {name: pool.submit(parts.run, name, CHECKS[name], deadline) for name in checks}
            failed = [name for name, passed in outcomes.items() if not passed.result()]
        except BaseException:
            parts.end()
            raise
    # Figures are taken after a failed check too, since a loan of a GPU may not come again.
    return failed + [name for name in benchmarks if not parts.run(name, (HEADLINES | FURTHER)[name])]


def main() -> None:
    known = [*CHECKS, *HEADLINES, *FURTHER]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"checks, benchmarks, or any of: {', '.join(known)}")
    parser.add_argument(
        "--results", type=Path, default=Path(os.environ.get("OUT", "gpu-results")), help="default: $OUT, or gpu-results"
    )
    args = parser.parse_args()
    groups = {"checks": [*CHECKS], "benchmarks": [*HEADLINES, *FURTHER]}
    names = [name for given in args.parts or [*CHECKS, *HEADLINES] for name in groups.get(given, [given])]
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no part {unknown[0]}; see --help")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the parts' processes end too
    args.results.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        parts = Parts(Path(folder))
        try:
            failed = run_all(
                parts, [one for one in names if one in CHECKS], [one for one in names if one not in CHECKS]
            )
        finally:
            parts.end()
            with tarfile.open(args.results / ARCHIVE, "w:gz") as archive:
                archive.add(folder, arcname="gpu-results")
    print(f"{args.results / ARCHIVE} has the results of {time.monotonic() - parts.start:.0f} s")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main()
