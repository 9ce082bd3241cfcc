"""The tables that benchmarks return, and their one rendering, for the terminal and for docs/benchmarks.md alike."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass


def cell(value: object) -> str:
    """A float has three digits, or is whole if it is longer."""
    if isinstance(value, float) and value < 999:
        return f"{value:#.3g}".removesuffix(".")
    if isinstance(value, int | float):
        return f"{value:,.0f}"
    return "" if value is None else str(value)


@dataclass
class Table:
    """`None` leaves a cell empty. The summary stands below the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    summary: str = ""

    def __str__(self) -> str:
        """Markdown, with columns of figures aligned right."""
        cells = [[cell(value) for value in row] for row in self.rows]
        rule = "".join(
            "---|" if any(text.lstrip("`")[:1].isalpha() for text in column) else "--:|"
            for _, *column in zip(self.header, *cells, strict=True)
        )
        header, *rows = (f"| {' | '.join(row)} |" for row in (self.header, *cells))
        return "\n".join([header, f"|{rule}", *rows, "", self.summary]).rstrip()


def show(*tables: Table) -> None:
    for table in tables:
        print(f"\n{table}", flush=True)


@dataclass
class Cost:
    """The seconds of a training step, and the peak memory of its process."""

    seconds: float
    peak_mib: float


@dataclass
class Comparison:
    """One model on one graph, in Graft and in each peer."""

    graph: str
    model: str
    peers: dict[str, Cost]
    graft: Cost

    @property
    def speed_up(self) -> float:
        return min(peer.seconds for peer in self.peers.values()) / self.graft.seconds

    @property
    def memory_share(self) -> float:
        return self.graft.peak_mib / min(peer.peak_mib for peer in self.peers.values())


def beside_peers(cases: Sequence[Comparison]) -> Table:
    peers = sorted({peer for case in cases for peer in case.peers})
    rows = []
    for case in cases:
        costs = [*map(case.peers.get, peers), case.graft]
        seconds, peaks = [cost and cost.seconds for cost in costs], [cost and round(cost.peak_mib) for cost in costs]
        rows.append([case.graph, case.model.upper(), *seconds, case.speed_up, *peaks])
    times, memory = ([f"{name}, {unit}" for name in (*peers, "Graft")] for unit in ("s", "MiB"))
    speed_up = statistics.geometric_mean(case.speed_up for case in cases)
    share = statistics.geometric_mean(case.memory_share for case in cases)
    return Table(
        ["Graph", "Model", *times, "Speed-up", *memory],
        rows,
        f"By the geometric mean, Graft is {speed_up:.1f} times as fast as the faster peer, "
        f"in {share:.2f} of the smaller one's memory.",
    )


def beside_published(rows: Sequence[Sequence[object]]) -> Table:
    return Table(["Graph", "Model", "Metric", "Published", "Graft"], rows)


def percentages(shares: Sequence[float]) -> str:
    """The mean and the standard deviation."""
    return f"{100 * statistics.fmean(shares):.1f} ± {100 * statistics.pstdev(shares):.1f}"
