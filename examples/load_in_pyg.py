"""Load the weights of a run into PyG's class, and compare its logits with those of `graft predict`.

graft import examples/csv.yaml --out shops
graft train examples/csv.yaml overwrite=true
graft predict runs/csv
python examples/load_in_pyg.py runs/csv shops
"""

import argparse
from pathlib import Path

import numpy as np
import torch
import yaml
from safetensors.torch import load_file
from torch_geometric.data import Data
from torch_geometric.nn import GAT, GCN, GIN, GraphSAGE
from torch_geometric.transforms import NormalizeFeatures
from torch_geometric.utils import coalesce


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path, help="the output folder of both train and predict")
    parser.add_argument("dataset", type=Path, help="the folder that graft import wrote")
    args = parser.parse_args()
    config = yaml.safe_load((args.run / "config.yaml").read_text())
    settings = config["model"]
    expected = torch.from_numpy(np.load(args.run / "logits.npy"))
    x, edges = (torch.from_numpy(np.load(args.dataset / name)) for name in ("x.npy", "edge_index.npy"))
    weights_file = args.dataset / "edge_weight.npy"
    weights = torch.from_numpy(np.load(weights_file)) if weights_file.exists() else None
    merge = "sum" if config["dataset"]["merge_weights"] == "sum" else "max"
    edges, weights = coalesce(edges, weights, reduce=merge)  # repeated edges count once
    if config["dataset"]["normalize_features"]:
        x = NormalizeFeatures()(Data(x=x)).x

    extras = {"heads": settings["heads"]} if settings["type"] == "gat" else {}
    if settings["type"] == "sage":
        extras["aggr"] = settings["aggr"]
    if settings["jk"] != "none":
        extras["jk"] = settings["jk"]
    if settings["norm"] != "none":
        extras |= {"norm": settings["norm"], "norm_kwargs": {"mode": "node"} if settings["norm"] == "layer" else {}}
    kind = {"gcn": GCN, "sage": GraphSAGE, "gat": GAT, "gin": GIN}[settings["type"]]
    model = kind(x.shape[1], settings["hidden"], settings["layers"], expected.shape[1], **extras).eval()
    model.load_state_dict(load_file(args.run / "best.safetensors"))

    logits = model(x, edges, weights).detach()
    torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)
    print(f"The logits agree; the largest difference is {(logits - expected).abs().max():.1e}.")


if __name__ == "__main__":
    main()
