"""Before the ranks compute together, each says what for. So a call that only some make is found, and cannot hang."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from graft._attachment import generators
from graft._attachment.script_lines import script_lines
from graft._job import Job

_TOLERANCE = 1e-5  # Hosts may round differently.
_PATIENCE_WITH_FIRST = 10  # Rank 0 often has work of its own, such as saving or plotting.
_LINES_COMPARED = 6


class Errand(IntEnum):
    """What a rank has come for. Of ranks that have come for different things, those with the first go on alone."""

    EVALUATING = 0
    TRAINING = 1
    BACKWARD = 2
    ATTACHING = 3
    LEAVING = 4


class Visit(NamedTuple):
    """What one rank says at a meeting."""

    errand: int
    topic: str  # what it is about to compute
    checksums: Sequence[float]  # of the tensors that go into that
    wishes: Sequence[int]  # The ranks go on with all that any has wished for.
    report: str  # its times so far
    lines: str
    place: str
    generators: dict[str, int]

    def is_like(self, other: "Visit") -> bool:
        pairs = zip(self.checksums, other.checksums, strict=False)
        return self.is_for_same(other) and all(
            math.isclose(own, theirs, rel_tol=_TOLERANCE) or not math.isfinite(own + theirs) for own, theirs in pairs
        )

    def is_for_same(self, other: "Visit") -> bool:
        return (self.errand, self.topic, self.lines) == (other.errand, other.topic, other.lines)


class Meetings:
    """Those of all attached models are held over one job's connection, so that they have one order."""

    def __init__(self) -> None:
        self.jobs: list[Job] = []  # that are open, from the oldest
        self.others_have_left = False
        self._earlier: list[Visit] = []  # at the latest meeting that all came to

    def meet(
        self,
        errand: Errand,
        topic: str = "",
        checksums: Sequence[float] = (),
        wishes: Sequence[int] = (),
        report: str = "",
    ) -> list[Visit] | None:
        """Returns every rank's visit, or None if this rank is to go on alone. Raises InputError if none can go on."""
        engine, lines = self.jobs[0].engine, script_lines()
        compared = " ".join(f"{Path(file).name}:{number}" for file, number in lines[:_LINES_COMPARED])
        compared = "" if errand in (Errand.BACKWARD, Errand.LEAVING) else compared
        own = Visit(errand, topic, checksums, wishes, report, compared, str(lines[0]), generators.fingerprints())
        seconds = self.jobs[0].timeout_seconds * (1 if engine.rank() == 0 else _PATIENCE_WITH_FIRST)
        seconds = 0 if errand == Errand.LEAVING else seconds
        complaint = (
            f"rank {engine.rank()} has waited {seconds:g} s for the other ranks at {own.place}; let all ranks run that "
            "line, or raise comm.timeout_seconds if they are only busy"
        )
        while True:
            visits = [Visit(*json.loads(text)) for text in engine.meet(json.dumps(own), seconds, complaint)]
            if all(visit.is_like(visits[0]) for visit in visits):
                self._require_same_draws(visits)
                return visits
            if engine.rank() in self._ranks_to_go_alone(visits):
                self.others_have_left = sum(visit.errand != Errand.LEAVING for visit in visits) == 1
                return None
            seconds = 0  # The others are known to be at work.

    def _ranks_to_go_alone(self, visits: list[Visit]) -> list[int]:
        """Ranks that train must meet for every update, since the same line is another computation one epoch later."""
        first = min(visit.errand for visit in visits)
        ranks = [rank for rank, visit in enumerate(visits) if visit.errand == first]
        if first == Errand.EVALUATING:
            return ranks
        other = next(rank for rank, visit in enumerate(visits) if not visit.is_like(visits[0]))
        if all(visit.is_for_same(visits[0]) for visit in visits):
            raise self.jobs[0].refuse(
                f"at {visits[0].place}, rank {other} has other weights or inputs than rank 0; let all ranks update and "
                "load the weights, and draw the same random numbers"
            )
        company = Counter((visits[rank].topic, visits[rank].lines) for rank in ranks)
        lone = [rank for rank in ranks if company[visits[rank].topic, visits[rank].lines] == 1]
        if first == Errand.TRAINING and lone:
            return lone[:1]
        raise self.jobs[0].refuse(
            f"rank 0 is at {visits[0].place}, and rank {other} at {visits[other].place}; let all ranks train with the "
            "same lines, and keep only evaluating, printing and saving for one"
        )

    def _require_same_draws(self, visits: list[Visit]) -> None:
        """One rank may draw by itself, as long as no other draws from that generator afterwards."""
        earlier, self._earlier = self._earlier or visits, visits
        for name in visits[0].generators if visits[0].errand == Errand.TRAINING else ():
            drawn = {
                now.generators[name]
                for now, then in zip(visits, earlier, strict=True)
                if now.generators[name] != then.generators[name]
            }
            if len(drawn) > 1:
                raise self.jobs[0].refuse(
                    f"before {visits[0].place}, the ranks have drawn different numbers from {name}'s generator; "
                    "give all the same seed, and a generator of its own to what only one rank draws"
                )
