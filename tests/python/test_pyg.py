"""The built-in models compute what PyG's classes compute."""

import numpy as np
import pytest
from reference import check_against, pyg_model, tensors
from safetensors.torch import save_file
from support import random_graph, real_dataset
from torch_geometric.data import Data
from torch_geometric.transforms import NormalizeFeatures
from torch_geometric.utils import to_undirected

pytestmark = pytest.mark.parametrize("kind", ["gcn", "sage"])


def check(kind, space, rank_counts, *overrides, data=None, hidden=19, layers=3, weight_decay=0.0):
    data = data or tensors(space.graph)
    overrides = [f"model.type={kind}", f"model.hidden={hidden}", f"model.layers={layers}", *overrides]
    return check_against(pyg_model(kind, data, hidden, layers), space, data, overrides, rank_counts, weight_decay)


def test_an_awkward_directed_graph(kind, space):
    runs = check(kind, space, [1, 2, 3, 5], weight_decay=5e-4)
    assert all(rank["owned"] > 0 for rank in runs[-1].summary["ranks"])
    assert sum(rank["replicas"] for rank in runs[-1].summary["ranks"]) > 0


@pytest.mark.parametrize(
    ("features", "hidden", "layers", "density"), [(70, 3, 3, 1), (1, 67, 2, 1), (9, 8, 1, 1), (301, 17, 2, 0.03)]
)
def test_widths_that_narrow_and_widen_and_sparse_features(kind, space, features, hidden, layers, density):
    space.use(random_graph(features=features, density=density))
    check(kind, space, [1, 3], "plan.replicate=false", hidden=hidden, layers=layers)


def test_ranks_without_a_training_vertex(kind, space):
    only = np.arange(300) == 150
    held_out = {name: space.graph[name] & ~only for name in ("val_mask", "test_mask")}
    space.use({**space.graph, "train_mask": only, **held_out})
    check(kind, space, [5], "plan.prune=false", "plan.mapping=equal", hidden=4)


def test_more_ranks_than_vertices(kind, space):
    space.use(random_graph(vertices=3))
    (run,) = check(kind, space, [5], hidden=4)
    assert sum(rank["owned"] for rank in run.summary["ranks"]) == 3


def test_a_graph_without_edges(kind, space):
    space.use({**space.graph, "edge_index": np.zeros((2, 0), dtype=np.int64)})
    check(kind, space, [2])


def test_undirected_and_normalised(kind, space):
    data = tensors(space.graph)
    data |= {"edge_index": to_undirected(data["edge_index"]), "x": NormalizeFeatures()(Data(x=data["x"])).x}
    check(kind, space, [2], "dataset.undirected=true", "dataset.normalize_features=true", data=data)


def test_cora_on_a_measured_cluster(kind, space):
    path = real_dataset("planetoid/cora.npz")
    check(
        kind,
        space,
        [3],
        f"dataset.path={path}",
        "cluster=measure",
        data=tensors(dict(np.load(path))),
        hidden=16,
        layers=2,
    )


@pytest.mark.parametrize("ranks", [1, 3])
def test_predict_gives_the_same_logits_in_the_order_of_the_input(kind, space, ranks):
    data = tensors(space.graph)
    model = pyg_model(kind, data)
    save_file(model.state_dict(), space.folder / "weights")
    run = space.train(f"model.type={kind}", "model.init_from=weights", ranks=ranks, verb="predict")
    logits = np.load(run.folder / "logits.npy")
    np.testing.assert_allclose(logits, model(data["x"], data["edge_index"]).detach(), atol=1e-5)
    assert [(int(row["id"]), int(row["prediction"])) for row in run.predictions] == list(enumerate(logits.argmax(1)))
