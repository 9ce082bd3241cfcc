"""Checks attached models on several ranks. Its arguments are `scripts`, `cases` or some scripts, and overrides."""

import sys

import attached_cases as cases
import numpy as np
import torch

import graft

torch.set_num_threads(1)
kind, *overrides = sys.argv[1:]
# An emulated GPU exists from the first job on, and autograd counts the devices at its first use.
graft.detach(graft.attach(cases.Net(), cases.directed_graph(), overrides))
for name in {"scripts": cases.scripts.NAMES, "cases": ()}.get(kind, kind.split(",")):
    assert len(cases.check_script(name, overrides)["ranks"]) == graft.size()
for name in cases.CASES if kind == "cases" else ():
    cases.check_case(name, overrides)

if kind == "scripts":  # Dropout depends on the seed alone. Each rank writes what the test compares.
    figures = [
        cases.scripts.run(
            name, cases.scripts.Setting(cases.scripts.small_graph(), dropout=0.3), attached=True, overrides=overrides
        ).figures
        for name in ("gcn", "gat", "han")
    ]
    np.save(f"dropout-{graft.size()}-{graft.rank()}", np.array(figures)[:, :, 0])
