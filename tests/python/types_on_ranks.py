"""Under mpirun on three ranks, with the override that names a cluster: a typed model's losses depend on no plan."""

import sys
from pathlib import Path

import torch
from test_package_types import Mixed, Sage, pyg, typed_data

import graft

data = typed_data()
if graft.rank() == 0:
    Path("slow.yaml").write_text("ranks: [{count: 3, dense_gflops: 50, mbit: 0.1}]")
    Path("by_type.txt").write_text("0\n" * 50 + "1\n" * 84)  # Rank 0 has only the authors, and rank 2 has no vertex.
    Path("in_turn.txt").write_text("".join(f"{vertex % 3}\n" for vertex in range(data.num_nodes)))

plans = (
    ["cluster=slow.yaml", "device=cpu"],
    [sys.argv[1], "plan.parts=by_type.txt", "plan.replicate=false", "device=[cuda,cpu,cuda]"],
    [sys.argv[1], "plan.parts=in_turn.txt", "device=[cpu,cuda,cpu]"],
)
for make in (lambda: pyg.to_hetero(Sage(dropout=0.3), data.metadata()), lambda: Mixed(data.edge_types)):
    losses = []
    for plan in plans:
        torch.manual_seed(0)
        model = make()
        model.eval()(data.x_dict, data.edge_index_dict)  # for its lazy layers
        run = graft.train(data, model, [*plan, "plan.drop_ranks=false", "train.epochs=4"], progress=False)
        losses.append([line["loss"] for line in run.metrics])
        torch.testing.assert_close(losses[-1], losses[0], rtol=1e-3, atol=0)
