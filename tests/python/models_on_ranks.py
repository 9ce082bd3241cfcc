"""Under mpirun, with the override that names a cluster: the models are exact there too."""

import sys

import pytest
from pyg_models import EXACT, REFUSED, WITH_CHANCE, expect_as_in_pyg, expect_close, make, pyg_data, torch
from support import random_graph, with_weights

import graft

data = pyg_data(with_weights(random_graph()))
cluster = [sys.argv[1], "plan.drop_ranks=false"]
for number, (name, factory) in enumerate(EXACT.items()):
    try:
        expect_as_in_pyg(make(factory), data, [*cluster, f"plan.replicate={number % 3 > 0}"])
    except AssertionError as error:
        error.add_note(name)
        raise

# Rank 2 has no vertex.
if graft.rank() == 0:
    with open("parts.txt", "w") as parts:
        parts.write("0\n1\n" * (data.num_nodes // 2))
for name in ("GAT", "EdgeConv", "GraphSAGE with layer norm and an LSTM", "changes in place", "attention by hand"):
    expect_as_in_pyg(make(EXACT[name]), data, [*cluster, "plan.parts=parts.txt"])

for name, factory in WITH_CHANCE.items():
    runs = [
        graft.train(data, make(factory), [*cluster, "train.epochs=3", *plan], progress=False)
        for plan in ([], ["plan.parts=parts.txt", "plan.replicate=false"])
    ]
    expect_close(*(torch.tensor([line["loss"] for line in run.metrics]) for run in runs), f"the losses of {name}")
    assert [sum(rank["replicas"] for rank in run.summary["ranks"]) > 0 for run in runs] == [True, False]

for name in ("sorts rows", "caches what it trains", "counts its passes"):
    with pytest.raises(graft.InputError, match=REFUSED[name][1]):
        graft.train(data, make(REFUSED[name][0]), cluster)
