"""Checks that the models are exact on several ranks. Run it under mpirun, with the override that names a cluster."""

import re
import sys
from pathlib import Path

import pytest
from pyg_models import (
    CLASSES,
    EXACT,
    FEATURES,
    REFUSED,
    WITH_CHANCE,
    WITH_EDGE_ATTR,
    expect_as_in_pyg,
    expect_close,
    make,
    pyg,
    pyg_data,
    torch,
    twice,
)
from support import random_graph, with_edge_features, with_weights
from torch_geometric.utils import softmax

import graft

data = pyg_data(with_weights(random_graph()))
cluster = [sys.argv[1], "plan.drop_ranks=false"]
if graft.rank() == 0:
    Path("slow.yaml").write_text("ranks: [{count: 3, dense_gflops: 50, mbit: 0.1}]")
    Path("parts.txt").write_text("0\n1\n" * (data.num_nodes // 2))  # rank 2 has no vertex
replicating = ["cluster=slow.yaml", "plan.drop_ranks=false"]

# All go on a plan with replicas, and every fourth also on one with relays and partial sums.
for number, (name, factory) in enumerate(EXACT.items()):
    try:
        stored = graft.partition(data, make(factory), replicating)
        takes_several_hops = re.match(r"G[A-Za-z]|.*(Conv|APPNP|MessagePassing)", name) and "GraphNorm" not in name
        assert not takes_several_hops or sum(rank["replicas"] for rank in stored.plan["ranks"]) > 0
        expect_as_in_pyg(make(factory), data, {"plan.path": stored.output})
        if number % 4 == 0:
            expect_as_in_pyg(make(factory), data, [*cluster, "plan.replicate=false"])
    except AssertionError as error:
        error.add_note(name)
        raise

for name in ("GAT", "EdgeConv", "GraphSAGE with layer norm and an LSTM", "changes in place", "attention by hand"):
    expect_as_in_pyg(make(EXACT[name]), data, [*cluster, "plan.parts=parts.txt"])

# Attention and maxima have partial results, which spare the slow link some rows. Merging a softmax takes a few numbers
# for each head, so the heads must be wider than that.
for factory in (lambda: pyg.GAT(FEATURES, 32, 2, CLASSES, heads=2), EXACT["EdgeConv"]):
    plans = [
        graft.partition(data, make(factory), [*replicating, "plan.replicate=false", f"plan.partial_sums={sums}"])
        for sums in ("false", "true")
    ]
    without, with_sums = (sum(link["bytes"] for link in stored.plan["links"]) for stored in plans)
    assert with_sums < without
    expect_as_in_pyg(make(factory), data, {"plan.path": plans[1].output})


class MaskedAttention(pyg.MessagePassing):
    """Some targets have all their edges masked by a large score, and then weigh them equally."""

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j, index, size_i):
        is_masked = (x_i[:, :1] > 0) | (x_j[:, :1] > 0.5)
        return x_j * softmax(x_j[:, 1:2].masked_fill(is_masked, -1e9), index, num_nodes=size_i)


for factory in (EXACT["GAT"], twice(MaskedAttention)):
    expect_as_in_pyg(make(factory), data, [*replicating, "plan.replicate=false"])

for factory in WITH_EDGE_ATTR.values():
    expect_as_in_pyg(make(factory), pyg_data(with_edge_features(random_graph())), cluster)

for name, factory in WITH_CHANCE.items():
    runs = [
        graft.train(data, make(factory), [*plan, "train.epochs=3"], progress=False)
        for plan in (replicating, [*cluster, "plan.parts=parts.txt", "plan.replicate=false"])
    ]
    expect_close(*(torch.tensor([line["loss"] for line in run.metrics]) for run in runs), f"the losses of {name}")

for name in ("sorts rows", "caches what it trains", "counts its passes"):
    with pytest.raises(graft.InputError, match=REFUSED[name][1]):
        graft.train(data, make(REFUSED[name][0]), cluster)
