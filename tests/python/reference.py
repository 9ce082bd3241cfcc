"""Training in PyTorch, to compare with."""

import numpy as np
import torch
from safetensors.torch import load_file, save_file


def tensors(graph):
    data = {name: torch.from_numpy(array) for name, array in graph.items()}
    data["edge_index"] = torch.from_numpy(np.unique(graph["edge_index"], axis=1))  # repeated edges count once
    return data


def check_against(model, space, data, overrides, rank_counts, weight_decay=0.0):
    """From the same weights, ten epochs give the same losses, accuracy and logits on each number of ranks."""
    start = space.folder / "start.safetensors"
    save_file(model.state_dict(), start)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=weight_decay)
    losses = []
    for _ in range(10):
        optimizer.zero_grad()
        scores = model(data["x"], data["edge_index"])
        loss = torch.nn.functional.cross_entropy(scores[data["train_mask"]], data["y"][data["train_mask"]])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    trained = model(data["x"], data["edge_index"]).detach()

    runs = []
    for ranks in rank_counts:
        run = space.train(
            *overrides, "model.dropout=0", f"model.init_from={start}", f"train.weight_decay={weight_decay}", ranks=ranks
        )
        np.testing.assert_allclose(run.losses, losses, rtol=1e-3)
        model.load_state_dict(load_file(run.weights))
        logits = model(data["x"], data["edge_index"]).detach()
        torch.testing.assert_close(logits, trained, rtol=1e-2, atol=1e-2)
        for split in ("val", "test"):
            if (mask := data[f"{split}_mask"]).any():
                accuracy = (logits.argmax(1) == data["y"])[mask].double().mean().item()
                assert abs(run.metrics[-1][f"{split}_accuracy"] - accuracy) < 1e-9
        runs.append(run)
    return runs
