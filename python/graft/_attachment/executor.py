"""Computes what the script needs: with all ranks if all have come for it, and else on this rank alone."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import torch

from graft._attachment.graphs import ScriptGraph, digest_of
from graft._attachment.meetings import Errand, Meetings, Visit
from graft._attachment.script_lines import script_lines
from graft._attachment.shares import Share
from graft._attachment.team import Team
from graft._errors import InputError
from graft._job import Job
from graft._translation.nodes import Node


class Executor:
    def __init__(self, job: Job, meetings: Meetings, features: Callable[[], torch.Tensor | None]) -> None:
        self.ranks = job.engine.size()
        self.times_alone = 0
        self._meetings = meetings
        self._features = features
        self._team: Team | None = Team(job, features, self._before_backward)
        self._lone_team: Team | None = None
        self._reports: list[str] = []  # by rank, as of the latest meeting
        self._backward_passes = 0

    def share_of(
        self,
        root: Node,
        graph: ScriptGraph,
        wanted_later: Iterable[Node],
        purpose: str,
        vertices: torch.Tensor | None = None,
    ) -> Share:
        """It has at least the rows of the `vertices`. Its ranks go on to use it for the same `purpose`."""
        team, kept = self._team, []
        if team is not None:
            pending = team.pending(root)
            places = team.worth_keeping(pending, wanted_later)
            if self.ranks > 1:
                topic = f"{purpose} {team.structure_of(pending, graph)} {digest_of(vertices)}"
                errand = Errand.TRAINING if root.requires_grad else Errand.EVALUATING
                visits = self._meet(errand, topic, _checksums_of(pending), places)
                team = None if visits is None else team
                places = sorted({place for visit in visits or () for place in visit.wishes})
            kept = [pending[place] for place in places]
        if team is None:
            self.times_alone += 1
            team = self._lone_team = self._lone_team or self._make_lone_team()
        with team.job.together():
            return team.share_of(root, graph, kept, _targets_for(root, vertices, graph))

    def whole_once(self, constant: Node, graph: ScriptGraph) -> torch.Tensor:
        """For a node that no later pass will compute."""
        times_alone = self.times_alone
        whole = self.share_of(constant, graph, (), "constant").gather(None)
        team = self._team if self.times_alone == times_alone else self._lone_team
        assert team is not None
        team.forget(constant)
        return whole

    def summary(self) -> dict[str, Any]:
        """It is not collective."""
        kinds = [*self._team.kinds.values()] if self._team else []
        summary: dict[str, Any] = {
            "backward_passes": self._backward_passes,
            "passes": [
                {
                    "line": str(kind.line),
                    "trains": kind.trains,
                    "targets": kind.targets,
                    "predicted_seconds": kind.plan.engine.predicted_seconds(),
                }
                for kind in kinds
            ],
            "ranks": [],
        }
        if self._team and kinds:
            reports = [bytes.fromhex(report) for report in self._reports] or [b""]
            reports[self._team.job.engine.rank()] = self._team.passes.report()
            main = max(kinds, key=lambda kind: (kind.trains, kind.plan.engine.predicted_seconds()))
            summary["ranks"] = json.loads(main.plan.engine.ranks_json(reports))
            for rank in summary["ranks"]:
                for name in ("compute_seconds", "aggregation_seconds", "row_wait_seconds", "gradient_wait_seconds"):
                    rank[name] /= max(1, self._backward_passes)
        return summary

    def close(self, error: BaseException | None = None) -> None:
        """It is collective. Whatever the script needs afterwards is computed alone."""
        teams, self._team, self._lone_team = (self._lone_team, self._team), None, None
        for team in filter(None, teams):
            team.before_backward = _refuse_after_closing
            team.job.close(error)

    def _meet(self, errand: Errand, topic: str, checksums: list[float], wishes: list[int]) -> list[Visit] | None:
        assert self._team is not None
        visits = self._meetings.meet(errand, topic, checksums, wishes, self._team.passes.report().hex())
        self._reports = [visit.report for visit in visits] if visits else self._reports
        return visits

    def _make_lone_team(self) -> Team:
        job = Job("attach", None, None, {"threads": torch.get_num_threads(), "device": "cpu"}, alone=True)
        return Team(job, self._features, self._before_lone_backward)

    def _before_backward(self, topic: str) -> None:
        self._backward_passes += 1
        if self.ranks > 1:
            self._meet(Errand.BACKWARD, topic, [], [])

    def _before_lone_backward(self, _: str) -> None:
        if self._team is not None and not self._meetings.others_have_left:
            raise InputError(
                f"at {script_lines()[0]}, one rank trains by itself; let all ranks train with the same lines, and keep "
                "only evaluating, printing and saving for one"
            )


def _targets_for(root: Node, vertices: torch.Tensor | None, graph: ScriptGraph) -> torch.Tensor | None:
    """A pass that trains computes only what some vertices need. Those with repeats are likely to be drawn anew."""
    if vertices is None or not root.requires_grad:
        return None
    is_listed = torch.zeros(graph.vertices, dtype=torch.bool, device=vertices.device).index_fill_(0, vertices, True)
    distinct = is_listed.nonzero().squeeze(1) + (root.vertex_type.first if root.vertex_type else 0)
    return distinct if len(distinct) == len(vertices) < graph.vertices else None


def _refuse_after_closing(_: str) -> None:
    raise InputError(f"at {script_lines()[0]}, the loss is from before graft.detach; call backward before that")


def _checksums_of(nodes: Iterable[Node]) -> list[float]:
    tensors = {id(tensor): tensor for node in nodes for tensor, _ in node.tensors}
    return [tensor.detach().float().abs().sum().item() for tensor in tensors.values()]
