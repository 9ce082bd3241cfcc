"""Typed graphs: the layers beside PyG's, and tables from reading to predicting."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from support import NO_MIGRATION, random_graph, with_relations
from torch_geometric.nn import GATConv, RGCNConv

SHOP = {
    "path": "shop",
    "undirected": True,
    "vertices": {
        "user": {"file": "users.csv", "id": "user", "label": "taste"},
        "item": {"file": "items.csv", "id": ["brand", "number"]},
        "town": None,
    },
    "relations": {
        "buys": {"file": "orders.csv", "source": "user", "target": "item"},
        "lives_in": {"source": "user", "target": {"town": "town"}},
    },
}


def typed_losses(forward, parameters, graph):
    optimizer, losses, mask = torch.optim.Adam(parameters, lr=0.01), [], graph["train_mask"]
    for _ in range(10):
        optimizer.zero_grad()
        (loss := F.cross_entropy(forward()[mask], torch.from_numpy(graph["y"][mask]))).backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize(("bases", "aggr", "density"), [(None, "mean", 1), (2, "sum", 0.05)])
def test_rgcn_is_pygs(space, bases, aggr, density):
    space.use(graph := with_relations(random_graph(density=density)))
    x, *edges = (torch.from_numpy(graph[name]) for name in ("x", "edge_index", "edge_type"))
    torch.manual_seed(0)
    model = torch.nn.Module()
    model.convs = torch.nn.ModuleList(RGCNConv(a, b, 5, bases, aggr=aggr) for a, b in ((13, 19), (19, 19), (19, 5)))
    save_file(model.state_dict(), space.folder / "start.safetensors")

    def forward():
        return model.convs[2](model.convs[1](model.convs[0](x, *edges).relu(), *edges).relu(), *edges)

    expected = typed_losses(forward, model.parameters(), graph)
    keys = [
        "model.type=rgcn",
        f"model.bases={bases or 0}",
        f"model.aggr={aggr}",
        "model.dropout=0",
        "train.weight_decay=0",
    ]
    keys.append("model.init_from=start.safetensors")
    space.graft("partition", space.config, space.cluster(2), *keys, "--out", "plan")
    for ranks, plan in ((1, []), (2, ["plan.path=plan"]), (3, NO_MIGRATION), (5, [])):
        run = space.train(*keys, *plan, ranks=ranks)
        np.testing.assert_allclose(run.losses, expected, rtol=1e-3)
    model.load_state_dict(load_file(run.weights))
    predicted = space.predict(run.weights, ranks=2)
    np.testing.assert_allclose(predicted.logits, forward().detach(), atol=1e-3, rtol=1e-3)
    assert [(row["id"], row["type"]) for row in predicted.predictions[3:5]] == [("3", "0"), ("4", "1")]


def test_gat_by_relation_is_the_sum_of_pygs(space):
    space.use(graph := with_relations(random_graph()))
    run = space.train("model.type=gat", "model.by_relation=true", "model.layers=1", "model.heads=2", ranks=3)
    weights = {name.removeprefix("convs.0."): value for name, value in load_file(run.weights).items()}
    x, edge_index = torch.from_numpy(graph["x"]), torch.from_numpy(graph["edge_index"])
    expected = F.linear(x, weights["lin_r.weight"], weights["lin_r.bias"])
    for relation in range(5):
        conv = GATConv(13, 5, 2, concat=False, add_self_loops=False, bias=False)
        conv.load_state_dict(
            {"lin.weight": weights["lin"][relation]}
            | {name: weights[name][relation, None] for name in ("att_src", "att_dst")}
        )
        expected += conv(x, edge_index[:, graph["edge_type"] == relation]).detach()
    np.testing.assert_allclose(space.predict(run.weights, "model.layers=1", ranks=2).logits, expected, atol=1e-4)


def test_an_array_of_relations_counts_unless_the_user_says_not(space):
    space.use(graph := with_relations(random_graph()))
    assert "Model    rgcn" in space.train().stdout
    typed = space.train("model.type=sage", "dataset.undirected=true", "model.by_relation=false")
    assert space.train("model.type=sage", "dataset.undirected=true").losses != typed.losses
    space.use({name: array for name, array in graph.items() if not name.endswith("_type")})
    assert space.train("model.type=sage", "dataset.undirected=true").losses == typed.losses
    assert space.predict(typed.weights).logits.shape == (300, 5)


def write_shop(folder, users=150):
    """A user's taste is the brand of most of that user's orders. Users, items and towns all count from 1."""
    rng = np.random.default_rng(0)
    folder.mkdir()
    items = [f"{brand},{number},{rng.lognormal(3):.2f},{brand}ish" for brand in "abc" for number in range(1, 16)]
    people, orders = [], []
    for user in range(1, users + 1):
        people.append(f"{user},{rng.integers(18, 80)},{rng.integers(1, 9) if user % 7 else ''},{'abc'[user % 3]}")
        orders += [f"{user},{'abc'[user % 3]},{number},{rng.integers(99)}" for number in rng.integers(1, 16, size=5)]
    tables = {
        "users": ["user,age,town,taste", *people],
        "items": ["brand,number,price,style", *items],
        "orders": ["user,brand,number,day", *orders],
    }
    for name, rows in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(rows) + "\n")


@pytest.fixture
def shop(space):
    write_shop(space.folder / "shop")
    space.config = space.write_yaml(
        "shop.yaml", {"dataset": SHOP, "model": {"hidden": 16}, "train": {"epochs": 40}, "plan": {"drop_ranks": False}}
    )
    return space


@pytest.mark.parametrize(
    "model",
    [
        ["model.type=rgcn", "model.embedding=4"],
        ["model.type=sage", "model.norm=batch"],
        ["model.type=gat", "model.heads=2"],
    ],
)
def test_tables_train_alike_on_any_ranks_and_after_an_import(shop, model):
    alone = shop.train(*model)
    assert alone.summary["test_accuracy"] > 0.8
    np.testing.assert_allclose(shop.train(*model, "train.epochs=8", ranks=4).losses, alone.losses[:8], rtol=1e-3)
    shop.graft("import", shop.config, "--out", "plain")
    shop.config = shop.write_yaml(
        "plain.yaml", {"dataset": {"path": "plain"}, "model": {"hidden": 16}, "train": {"epochs": 8}}
    )
    np.testing.assert_allclose(shop.train(*model).losses, alone.losses[:8], rtol=1e-5)


def test_weights_predict_on_later_tables_under_the_users_keys(shop):
    run = shop.train("model.type=rgcn")
    assert "45 of 'item'" in shop.graft("info", shop.config).stdout
    write_shop(shop.folder / "later", users=160)
    shop.graft(
        "predict", "later", f"model.init_from={run.weights}", shop.cluster(2), "output=out", "overwrite=true", ranks=2
    )
    run.folder = shop.folder / "out"
    by_key = {(row["type"], row["id"]): row["prediction"] for row in run.predictions}
    assert {("item", "a|1"), ("town", "1"), ("user", "1")} <= by_key.keys()
    assert [by_key["user", str(user)] for user in range(151, 161)] == ["abc"[user % 3] for user in range(151, 161)]


def test_one_relation_is_predicted_among_its_own_types(shop):
    keys = [
        "dataset.task=link",
        "dataset.link_relations=buys",
        "dataset.relations.buys.time=day",
        "model.type=rgcn",
        "model.embedding=4",
        "link.decoder=distmult",
        "link.pool=20",
        "train.metrics=[roc_auc,recall@10]",
    ]
    alone, run = shop.train(*keys), shop.train(*keys, "train.checkpoint_every=9", ranks=3)
    np.testing.assert_allclose(run.losses[:10], alone.losses[:10], rtol=1e-3)
    assert run.summary["test_recall@10"] > 1.5 * run.summary["popularity"]["test_recall@10"]
    (shop.folder / "pairs.csv").write_text("user,item\n3,a|2\n")
    shop.graft(
        "predict", run.folder, shop.cluster(2), "predict.top_k=3", "predict.pairs=pairs.csv", "output=out", ranks=2
    )
    run.folder = shop.folder / "out"
    best = run.table("recommendations.csv")
    assert len(best) == 3 * 150
    assert {(row["source_type"], row["relation"], row["target_type"]) for row in best} == {("user", "buys", "item")}
    assert [(row["source"], row["target"]) for row in run.table("scores.csv")] == [("3", "a|2")]


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_mrr_of_triples_is_filtered_by_relation_and_from_both_ends(space, ranks):
    rng = np.random.default_rng(0)
    triples = rng.permutation(np.unique(rng.integers([40, 3, 40], size=(700, 3)), axis=0))
    triples = triples[triples[:, 0] != triples[:, 2]]
    (space.folder / "facts").mkdir()
    for name, part in zip(("test", "valid", "train"), np.split(triples, [50, 100]), strict=True):
        (space.folder / "facts" / f"{name}.txt").write_text("".join(f"Q{h}\tP{r}\tQ{t}\n" for h, r, t in part))
    (space.folder / "facts" / "test_negatives.txt").write_text("Q1\tP0\tQ1\n")
    keys = [
        "dataset.path=facts",
        "dataset.task=link",
        "dataset.undirected=true",
        "model.type=rgcn",
        "model.embedding=8",
    ]
    run = space.train(
        *keys, "link.decoder=distmult", "link.loss=softmax", "link.negatives=4", "train.metrics=mrr", ranks=ranks
    )

    predicted = space.predict(run.weights, "dataset.path=facts")
    z = predicted.logits[np.argsort([int(row["id"][1:]) for row in predicted.table("ids.csv")])].astype(float)
    first_seen = np.argsort(list(dict.fromkeys(triples[100:, 1])))
    weights = load_file(run.weights)["decoder.rel_emb.weight"].numpy()[np.r_[first_seen, first_seen + 3]]
    both = np.concatenate([triples, triples[:, ::-1] + [0, 3, 0]])
    reciprocals = []
    for head, relation, tail in np.concatenate([both[:50], both[len(triples) :][:50]]):
        scores = z @ (z[head] * weights[relation])
        others = np.delete(scores, [head, *both[(both[:, 0] == head) & (both[:, 1] == relation), 2]])
        reciprocals.append(1 / (1 + (others > scores[tail]).sum()))
    assert run.metrics[-1]["test_mrr"] == pytest.approx(np.mean(reciprocals), abs=1e-4)


def test_types_that_do_not_fit_are_refused(space):
    space.use(graph := with_relations(random_graph()))
    weights = space.train("model.type=rgcn").weights
    for edge_type, words in (
        (graph["edge_type"][1:], "one type for each"),
        (graph["edge_type"] - 1, "whole numbers"),
        (graph["edge_type"] + 1, "the weights know only"),
    ):
        space.use(graph | {"edge_type": edge_type})
        assert words in space.refusal(f"model.init_from={weights}", ranks=2)
