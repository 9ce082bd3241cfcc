"""Training in PyTorch, to compare with."""

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch_geometric.nn import GAT, GCN, GIN, GraphSAGE


def tensors(graph):
    data = {name: torch.from_numpy(array) for name, array in graph.items()}
    edges, first = np.unique(graph["edge_index"], axis=1, return_index=True)  # repeated edges count once
    data["edge_index"] = torch.from_numpy(edges)
    for name in data.keys() & {"edge_weight", "edge_attr"}:
        data[name] = data[name][first]
    return data


def pyg_model(kind, data, hidden=19, layers=3, outputs=None, **options):
    torch.manual_seed(0)
    if options.get("norm") == "layer":
        options["norm_kwargs"] = {"mode": "node"}
    build = {"gcn": GCN, "sage": GraphSAGE, "gat": GAT, "gin": GIN}[kind]
    return build(data["x"].shape[1], hidden, layers, outputs or int(data["y"].max()) + 1, **options)


def scores_of(model, data):
    return model(
        data["x"], data["edge_index"], **{name: data[name] for name in data.keys() & {"edge_weight", "edge_attr"}}
    )


def train_reference(
    model,
    data,
    loss_of=torch.nn.functional.cross_entropy,
    schedule=None,
    weight_decay=0.0,
    kind=torch.optim.Adam,
    clip=None,
):
    """The losses of ten epochs."""
    optimizer = kind(model.parameters(), lr=0.01, weight_decay=weight_decay)
    scheduler = schedule and schedule(optimizer)
    losses = []
    for _ in range(10):
        optimizer.zero_grad()
        loss = loss_of(scores_of(model.train(), data)[data["train_mask"]], data["y"][data["train_mask"]])
        loss.backward()
        if clip:
            assert torch.nn.utils.clip_grad_norm_(model.parameters(), clip) > clip
        optimizer.step()
        if scheduler:
            scheduler.step()
        losses.append(loss.item())
    return losses


def check_against(model, space, data, overrides, rank_counts, weight_decay=0.0, **training):
    """From the same weights, ten epochs give the same losses, accuracy and logits on each number of ranks."""
    start = space.folder / "start.safetensors"
    save_file(model.state_dict(), start)
    losses = train_reference(model, data, weight_decay=weight_decay, **training)
    # In training mode: a bias before batch norm has only rounding for a gradient, and moves the running mean at random.
    trained = scores_of(model, data).detach()

    runs = []
    for ranks in rank_counts:
        run = space.train(
            *overrides, "model.dropout=0", f"model.init_from={start}", f"train.weight_decay={weight_decay}", ranks=ranks
        )
        np.testing.assert_allclose(run.losses, losses, rtol=1e-3)
        model.load_state_dict(load_file(run.weights))
        logits = scores_of(model.eval(), data).detach()
        torch.testing.assert_close(scores_of(model.train(), data).detach(), trained, rtol=1e-2, atol=1e-2)
        for split in ("val", "test"):
            if data["y"].dtype == torch.int64 and (mask := data[f"{split}_mask"]).any():
                accuracy = (logits.argmax(1) == data["y"])[mask].double().mean().item()
                assert abs(run.metrics[-1][f"{split}_accuracy"] - accuracy) < 1e-9
        runs.append(run)
    return runs
