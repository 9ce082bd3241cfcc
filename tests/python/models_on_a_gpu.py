"""Under mpirun on two ranks, with the override that names a cluster: a GPU beside a CPU gives the CPUs' results."""

import sys

import torch
from pyg_models import EXACT, WITH_CHANCE, make, pyg_data
from support import random_graph, with_weights

import graft

data = pyg_data(with_weights(random_graph()))
loss = torch.nn.CrossEntropyLoss(label_smoothing=0.1)
exact = (
    "GCN with batch norm and JK",
    "GCNConv, improved",
    "EdgeConv",
    "a row for each vertex",
    "GraphNorm and PairNorm",
)
models = {name: EXACT[name] for name in exact} | WITH_CHANCE
for number, (name, factory) in enumerate(models.items()):
    own = {"loss": loss, "optimizer": lambda parameters: torch.optim.SGD(parameters, 0.1)} if number % 2 else {}
    results = []
    for device in ("cpu", "[cuda,cpu]"):
        model = make(factory)
        keys = [sys.argv[1], "plan.drop_ranks=false", "train.epochs=3", f"device={device}"]
        run = graft.train(data, model, keys, progress=False, **own)
        assert all(parameter.is_cpu for parameter in model.parameters())
        results.append([line["loss"] for line in run.metrics])
    assert run.summary["ranks"][0]["device"].startswith("cuda")
    torch.testing.assert_close(*results, rtol=1e-3, atol=0, msg=f"{name}: {results}")
