"""The lines of a script that every rank computes whole, and what they cost."""

import logging
from dataclasses import dataclass
from typing import Any

from graft._attachment.script_lines import Line, script_lines


@dataclass
class _Cost:
    reason: str  # of the first call
    calls: int = 0
    gathered_bytes: int = 0
    seconds: float = 0


class Notes:
    def __init__(self, *, warns: bool) -> None:
        self._warns = warns
        self._costs: dict[Line, _Cost] = {}

    def add(self, reason: str, gathered_bytes: int, seconds: float, *, is_in_model: bool) -> None:
        line = script_lines()[0]
        if line not in self._costs:
            level = logging.WARNING if self._warns and is_in_model else logging.INFO
            logging.getLogger("graft").log(level, "every rank computes all of %s: %s", line, reason)
        cost = self._costs.setdefault(line, _Cost(reason))
        cost.calls += 1
        cost.gathered_bytes += gathered_bytes
        cost.seconds += seconds

    def summary(self) -> list[dict[str, Any]]:
        """The dearest first."""
        return [
            {
                "line": str(line),
                "reason": cost.reason,
                "calls": cost.calls,
                "gathered_mib": cost.gathered_bytes / 2**20,
                "seconds": cost.seconds,
            }
            for line, cost in sorted(self._costs.items(), key=lambda item: -item[1].seconds)
        ]
