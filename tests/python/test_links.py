"""Predicting links: the losses beside PyG's, the metrics beside their definitions, and the tables."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from reference import pyg_model, scores_of, tensors
from safetensors.torch import load_file, save_file
from sklearn.metrics import average_precision_score, roc_auc_score
from support import NO_MIGRATION, link_graph
from torch_geometric.nn import MLP, LightGCN

RANKING = "train.metrics=[roc_auc,average_precision,mrr,hits@10,recall@10,ndcg@10]"
LIGHTGCN = ["model.type=lightgcn", "model.embedding=8", "model.layers=2"]


def without(graph, *words):
    return {name: array for name, array in graph.items() if not any(name.endswith(word) for word in words)}


def loss_of(kind, positives, negatives):
    if kind == "bce":
        truths = torch.cat([torch.ones_like(positives), torch.zeros_like(negatives)])
        return F.binary_cross_entropy_with_logits(torch.cat([positives, negatives]), truths)
    negatives = negatives.view(len(positives), -1)
    if kind == "bpr":
        return -F.logsigmoid(positives[:, None] - negatives).mean()
    return F.cross_entropy(torch.cat([positives[:, None], negatives], 1), torch.zeros(len(positives), dtype=int))


def dot(z, pairs):
    return (z[pairs[0]] * z[pairs[1]]).sum(1)


def reference_losses(model, embed, data, loss, decode=dot):
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.01), []
    for _ in range(10):
        optimizer.zero_grad()
        z = embed()
        losses.append(loss_of(loss, decode(z, data["train_edges"]), decode(z, data["train_negatives"])))
        losses[-1].backward()
        optimizer.step()
    return [loss.item() for loss in losses]


def start_from(space, model):
    save_file(model.state_dict(), space.folder / "start.safetensors")
    return ["model.init_from=start.safetensors", "model.dropout=0", "train.weight_decay=0"]


@pytest.mark.parametrize(
    ("kind", "loss", "decoder"), [("gcn", "bce", "dot"), ("sage", "bpr", "mlp"), ("gat", "softmax", "dot")]
)
def test_the_losses_are_pygs(space, kind, loss, decoder):
    space.use(link_graph())
    data = tensors(space.graph)
    model, decode = pyg_model(kind, data, outputs=7), dot
    if decoder == "mlp":
        model.decoder = MLP([7, 19, 1], norm=None)

        def decode(z, pairs):
            return model.decoder(z[pairs[0]] * z[pairs[1]]).flatten()

    keys = [*start_from(space, model), f"model.type={kind}", f"link.loss={loss}", f"link.decoder={decoder}"]
    expected = reference_losses(model, lambda: scores_of(model, data), data, loss, decode)
    for ranks in (1, 3):
        run = space.train(*keys, "model.outputs=7", ranks=ranks)
        np.testing.assert_allclose(run.losses, expected, rtol=1e-3)
    model.load_state_dict(load_file(run.weights))
    z = scores_of(model.eval(), data).detach()
    scores = torch.cat([decode(z, data["test_edges"]), decode(z, data["test_negatives"])]).detach()
    truths = np.arange(len(scores)) < data["test_edges"].shape[1]
    assert run.metrics[-1]["test_roc_auc"] == pytest.approx(roc_auc_score(truths, scores), abs=1e-3)
    assert run.metrics[-1]["test_average_precision"] == pytest.approx(average_precision_score(truths, scores), abs=1e-3)


def test_lightgcn_is_pygs(space):
    space.use(without(link_graph(), "x") | {"edge_index": link_graph()["edge_index"], "num_nodes": [200]})
    data = tensors({name: np.asarray(array) for name, array in space.graph.items()})
    torch.manual_seed(0)
    model = LightGCN(200, 8, 2)
    keys = [*start_from(space, torch.nn.ModuleDict({"embedding": model.embedding})), *LIGHTGCN, "link.loss=bpr"]
    expected = reference_losses(model, lambda: model.get_embedding(data["edge_index"]), data, "bpr")
    for ranks in (1, 3):
        run = space.train(*keys, ranks=ranks)
        np.testing.assert_allclose(run.losses, expected, rtol=1e-4)
        torch.testing.assert_close(
            load_file(run.weights)["embedding.weight"], model.embedding.weight, atol=1e-3, rtol=0
        )


@pytest.mark.parametrize(
    "keys",
    [
        ["link.negatives=3", "link.pool=40", "model.norm=batch"],
        ["link.batch_size=200", "link.loss=softmax", "link.decoder=mlp", "model.type=sage", "model.embedding=5"],
        ["link.batch_size=3000", "link.loss=bpr", "link.pool=0", *LIGHTGCN],
    ],
)
def test_drawn_splits_and_negatives_give_the_same_run_on_any_plan(space, keys):
    keys = ["dataset.task=link", RANKING, "train.epochs=4", *keys]
    alone = space.train(*keys)
    space.graft("partition", space.config, space.cluster(2), *keys, "--out", "plan")
    for ranks, plan in ((2, ["plan.path=plan"]), (3, NO_MIGRATION), (5, [])):
        run = space.train(*keys, *plan, ranks=ranks)
        np.testing.assert_allclose(run.losses, alone.losses, rtol=1e-4)
        for name in ("test_roc_auc", "val_mrr", "test_ndcg@10"):
            assert run.metrics[0][name] == pytest.approx(alone.metrics[0][name], abs=2e-3)


def ranking_metrics(scores, graph):
    """The ranking metrics of the test split, for scores without ties."""
    trained, known = np.eye(len(scores), dtype=bool), np.eye(len(scores), dtype=bool)
    trained[tuple(graph["edge_index"])] = True
    for name in ("edge_index", "val_edges", "test_edges"):
        known[tuple(graph[name])] = True
    ranks = np.array([1 + (scores[u][~known[u]] > scores[u, v]).sum() for u, v in graph["test_edges"].T])
    recalls, ndcgs, gains = [], [], 1 / np.log2(np.arange(10) + 2)
    for u in np.unique(graph["test_edges"][0]):
        wanted = graph["test_edges"][1, graph["test_edges"][0] == u]
        hits = np.isin(np.argsort(-np.where(trained[u], -np.inf, scores[u]))[:10], wanted)
        recalls.append(hits.sum() / len(wanted))
        ndcgs.append(gains[hits].sum() / gains[: len(wanted)].sum())
    return {
        "mrr": (1 / ranks).mean(),
        "hits@10": (ranks <= 10).mean(),
        "recall@10": np.mean(recalls),
        "ndcg@10": np.mean(ndcgs),
    }


@pytest.mark.parametrize("ranks", [1, 3])
def test_rankings_and_the_tables_of_predict_follow_from_the_embeddings(space, ranks):
    space.use(graph := without(link_graph(), "negatives"))
    run = space.train(RANKING, "model.type=sage", ranks=ranks)
    (space.folder / "pairs.csv").write_text("Source;Target\r\n5;7\r\n\r\n199;0\r\n5;7\r\n")
    predicted = space.predict(run.weights, "predict.pairs=pairs.csv", "predict.top_k=4", ranks=ranks)
    scores = predicted.logits.astype(float) @ predicted.logits.T
    for name, value in ranking_metrics(scores, graph).items():
        assert run.metrics[-1][f"test_{name}"] == pytest.approx(value, abs=1e-6)
    assert "opular" in run.stdout and "opular" in (run.folder / "report.html").read_text()

    table = predicted.table("scores.csv")
    assert [(row["source"], row["target"]) for row in table] == [("5", "7"), ("199", "0"), ("5", "7")]
    np.testing.assert_allclose([float(row["score"]) for row in table], scores[[5, 199, 5], [7, 0, 7]], atol=1e-4)
    np.fill_diagonal(scores, -np.inf)
    for name in ("edge_index", "val_edges", "test_edges"):
        scores[tuple(graph[name])] = -np.inf
    best = [[int(row[name]) for name in ("source", "rank", "target")] for row in predicted.table("recommendations.csv")]
    assert best == [[u, rank + 1, v] for u in range(200) for rank, v in enumerate(np.argsort(-scores[u])[:4])]

    (space.folder / "pairs.csv").write_text("source,target\n5,7\n5,200\n")
    message = space.error(
        "predict", run.folder, space.cluster(ranks), "predict.pairs=pairs.csv", "output=no", ranks=ranks
    )
    assert "pairs.csv:3" in message and "200" in message


@pytest.mark.parametrize("own_negatives", [False, True])
def test_given_negatives_are_ranked_against_as_in_ogb(space, own_negatives):
    graph = link_graph()
    sources, targets = graph["test_edges"]
    if own_negatives:
        others = np.random.default_rng(1).integers(200, size=20 * len(sources))
        graph["test_negatives"] = np.stack([sources.repeat(20), others])
    space.use(graph)
    run = space.train("train.metrics=[mrr,hits@5]", "model.type=sage", ranks=2)
    z = torch.from_numpy(space.predict(run.weights).logits)
    positives = dot(z, (sources, targets))[:, None]
    negatives = dot(z, graph["test_negatives"]).view(len(sources) if own_negatives else 1, -1)
    ranks = 1 + ((negatives > positives).sum(1) + (negatives >= positives).sum(1)) / 2
    assert run.metrics[-1]["test_mrr"] == pytest.approx((1 / ranks).mean().item())
    assert run.metrics[-1]["test_hits@5"] == pytest.approx((ranks <= 5).double().mean().item())


def test_a_tie_with_the_kth_given_negative_is_no_hit(space):
    space.use(graph := link_graph() | {"x": np.zeros((200, 1), np.float32)})
    tied = graph["test_negatives"].shape[1]
    metrics = f"train.metrics=[hits@{tied},hits@{tied + 1}]"
    summary = space.train("model.type=mlp", "train.epochs=1", metrics, ranks=2).summary
    assert (summary[f"test_hits@{tied}"], summary[f"test_hits@{tied + 1}"]) == (0, 1)


def test_equal_scores_and_a_random_graph_come_out_at_chance(space):
    rng = np.random.default_rng(0)
    edges = rng.integers(1000, size=(2, 8000))
    space.use({"edge_index": np.concatenate([edges, edges[::-1], edges[:, :4000]], axis=1)})
    run = space.train("dataset.task=link", *LIGHTGCN, "train.epochs=60", "train.lr=0.05", "train.eval_every=60")
    assert run.losses[-1] < 0.9 * run.losses[0]
    assert run.metrics[-1]["test_roc_auc"] == pytest.approx(0.5, abs=0.03)

    save_file({"embedding.weight": torch.zeros(1000, 8)}, space.folder / "zeros.safetensors")
    keys = ["dataset.task=link", *LIGHTGCN, RANKING, "model.init_from=zeros.safetensors"]
    summary = space.train(*keys, ranks=2, verb="evaluate").summary
    assert (summary["test_roc_auc"], summary["test_average_precision"], summary["test_hits@10"]) == (0.5, 0.5, 0)
    assert summary["test_mrr"] == pytest.approx(2 / 1000, rel=0.05)
    assert summary["test_recall@10"] == pytest.approx(10 / 1000, rel=0.05)


def test_the_popularity_baseline_scores_a_target_by_its_training_edges(space):
    space.use(graph := link_graph())
    popularity = np.bincount(graph["edge_index"][1], minlength=200)
    scores = popularity[np.concatenate([graph["test_edges"][1], graph["test_negatives"][1]])]
    expected = roc_auc_score(np.arange(len(scores)) < len(scores) / 2, scores)
    assert space.train("train.epochs=1", ranks=2).summary["popularity"]["test_roc_auc"] == pytest.approx(expected)


def test_recommendations_have_the_users_ids_and_unseen_vertices_a_rule(space):
    rng = np.random.default_rng(0)
    rows = {(user, user % 4 * 10 + item) for user in range(60) for item in rng.integers(10, size=6)}
    table = "user,item\n" + "".join(f"{user},{item}\n" for user, item in sorted(rows))
    (space.folder / "plays.csv").write_text(table)
    keys = ["dataset.path=plays.csv", "dataset.task=link", *LIGHTGCN, "train.epochs=80", "train.lr=0.05"]
    run = space.train(*keys, "link.loss=bpr", ranks=2)
    (space.folder / "later.csv").write_text(table + "-1,3\n-1,4\n")
    later = space.predict(run.weights, "dataset.path=later.csv", "predict.top_k=2", "model.layers=2", ranks=3)
    assert "source:-1" in later.stderr and "zeros" in later.stderr
    best = [(int(row["source"]), int(row["target"])) for row in later.table("recommendations.csv")]
    assert len(best) == 2 * 61 and not rows.intersection(best)
    assert np.mean([item // 10 == max(user, 0) % 4 for user, item in best]) > 0.9


@pytest.mark.parametrize("task", [[], ["dataset.task=link", "link.batch_size=300"]])
def test_learned_rows_resume_on_other_ranks(space, task):
    keys = [*task, "model.embedding=6", "train.checkpoint_every=6"]
    whole = space.train(*keys, ranks=2)
    for ranks in (1, 3):
        shutil.copytree(whole.folder, out := space.folder / f"out{ranks}")
        (out / "checkpoint-000010.bin").unlink()
        space.train(*keys, f"output={out}", "train.resume=true", ranks=ranks)
        for name in ("model.safetensors", "best.safetensors"):
            torch.testing.assert_close(load_file(out / name), load_file(whole.folder / name), atol=2e-3, rtol=0)
    (out / "checkpoint-000010.rows.npy").write_bytes((out / "checkpoint-000006.rows.npy").read_bytes())
    keys += [f"output={out}", "train.resume=true", "train.epochs=12"]
    assert "Resuming after epoch 6" in space.train(*keys, ranks=2).stdout


def test_learned_rows_of_a_vertex_task_follow_the_features_as_in_pyg(space):
    data = tensors(space.graph)
    model = pyg_model("sage", data | {"x": torch.zeros(1, 13 + 4)})
    model.embedding = torch.nn.Embedding(300, 4)
    keys = [*start_from(space, model), "model.type=sage", "model.embedding=4"]
    optimizer, expected, mask = torch.optim.Adam(model.parameters(), lr=0.01), [], data["train_mask"]
    for _ in range(10):
        optimizer.zero_grad()
        logits = model(torch.cat([data["x"], model.embedding.weight], 1), data["edge_index"])
        (loss := F.cross_entropy(logits[mask], data["y"][mask])).backward()
        optimizer.step()
        expected.append(loss.item())
    for ranks in (1, 4):
        np.testing.assert_allclose(space.train(*keys, ranks=ranks).losses, expected, rtol=1e-3)


def test_a_decoder_of_a_cpp_program(space):
    space.program = str(Path(os.environ["GRAFT_BUILD"]) / "bin" / "custom_graft")
    space.use(link_graph())
    data = tensors(space.graph)
    model = pyg_model("gcn", data, outputs=19)
    model.decoder = torch.nn.ParameterDict({"bias": torch.ones(1)})
    keys = [*start_from(space, model), "link.decoder=distance"]

    def decode(z, pairs):
        return model.decoder["bias"] - (z[pairs[0]] - z[pairs[1]]).square().sum(1)

    expected = reference_losses(model, lambda: scores_of(model, data), data, "bce", decode)
    np.testing.assert_allclose(space.train(*keys, ranks=3).losses, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["dataset.task=link", "link.decoder=cosine"], "dot"),
        (["dataset.task=link", "train.metrics=accuracy"], "for links"),
        (["train.metrics=mrr"], "mrr"),
    ],
)
def test_keys_that_do_not_suit_the_task_are_refused(space, keys, words):
    assert words in space.refusal(*keys, ranks=2)
