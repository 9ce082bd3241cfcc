"""GAT, GIN, norms, residual links and edge weights compute what PyG computes, on plans with replicas and relays."""

import json

import numpy as np
import pytest
import torch
from reference import check_against, pyg_model, tensors
from safetensors.torch import load_file
from support import random_graph, with_weights


def check(space, kind, overrides, rank_counts=(1, 3), **options):
    data = tensors(space.graph)
    overrides = [f"model.type={kind}", "model.hidden=24", *overrides]
    model = pyg_model(kind, data, 24, **options)
    return model, check_against(model, space, data, overrides, rank_counts)


def replicas(run):
    return sum(rank["replicas"] for rank in run.summary["ranks"])


@pytest.mark.parametrize(("kind", "heads", "density"), [("gat", 1, 1), ("gat", 3, 1), ("gat", 4, 0.1), ("gin", 1, 1)])
def test_gat_and_gin(space, kind, heads, density):
    space.use(random_graph(features=60, density=density))
    _, runs = check(space, kind, [f"model.heads={heads}"], **({"heads": heads} if kind == "gat" else {}))
    assert replicas(runs[-1]) > 0


@pytest.mark.parametrize("kind", ["gat", "gin"])
def test_dropout_is_the_same_with_relays(space, kind):
    model = [f"model.type={kind}", "model.heads=2", "model.hidden=24"]
    space.graft("partition", space.config, "--out", "plan", space.cluster(5), *model, "plan.replicate=false")
    links = json.loads((space.folder / "plan" / "plan.json").read_text())["links"]
    assert links[0]["bytes"] < links[0]["unmigrated_bytes"]
    np.testing.assert_allclose(
        space.train(*model, "plan.path=plan", ranks=5).losses, space.train(*model).losses, rtol=1e-3
    )


def test_heads_must_divide_the_width(space):
    assert "make it a multiple of model.heads" in space.refusal("model.type=gat", "model.heads=2", ranks=2)


@pytest.mark.parametrize(
    ("kind", "norm"), [("gcn", "batch"), ("sage", "batch"), ("gin", "batch"), ("gat", "layer"), ("gin", "layer")]
)
def test_norms_with_replicas_and_pruning_asked_for(space, kind, norm):
    model, runs = check(space, kind, [f"model.norm={norm}", "plan.prune=true"], [1, 5], norm=norm)
    assert replicas(runs[-1]) > 0
    if norm == "batch":
        alone, together = (
            space.predict(run.weights, f"model.type={kind}", "model.hidden=24", "model.norm=batch").logits
            for run in runs
        )
        np.testing.assert_allclose(together, alone, atol=1e-2)
        saved = load_file(runs[-1].weights)
        assert saved["norms.0.module.num_batches_tracked"].item() == 10
        start = load_file(space.folder / "start.safetensors")
        before_norms = [name for name in start if name.startswith("convs.0") and "bias" in name and "norms" not in name]
        assert before_norms
        assert all(torch.equal(saved[name], start[name]) for name in before_norms)
        model.load_state_dict(start)
        model.train()(*(tensors(space.graph)[name] for name in ("x", "edge_index")))
        frozen = space.train(
            f"model.type={kind}",
            "model.hidden=24",
            "model.norm=batch",
            "model.dropout=0",
            "model.init_from=start.safetensors",
            "train.epochs=1",
            "train.lr=0",
            ranks=3,
        )
        torch.testing.assert_close(load_file(frozen.weights), dict(model.state_dict()), rtol=1e-4, atol=1e-5)


def test_residual_links(space):
    data = tensors(space.graph)
    model = pyg_model("sage", data, layers=4, norm="layer")

    def forward(h, edges):
        for index, (conv, norm) in enumerate(zip(model.convs[:-1], model.norms, strict=False)):
            h = norm(conv(h, edges)).relu() + (h if index > 0 else 0)
        return model.convs[-1](h, edges)

    model.forward = forward
    check_against(
        model, space, data, ["model.type=sage", "model.layers=4", "model.norm=layer", "model.residual=true"], [1, 3]
    )


@pytest.mark.parametrize("plan", [[], ["plan.replicate=false"]])
def test_edge_weights_under_replicas_and_partial_sums(space, plan):
    space.use(with_weights(space.graph))
    _, runs = check(space, "gcn", plan, [1, 5])
    assert (replicas(runs[-1]) > 0) == (not plan)

    def busiest_bytes(name, *keys):
        space.graft("partition", space.config, "--out", name, space.cluster(5), "model.hidden=24", *plan, *keys)
        return json.loads((space.folder / name / "plan.json").read_text())["links"][0]["bytes"]

    if plan:
        assert busiest_bytes("summed") < busiest_bytes("unsummed", "plan.partial_sums=false")


def test_a_model_that_ignores_edge_weights_says_so(space):
    plain = space.train("model.type=sage")
    space.use(with_weights(space.graph))
    weighted = space.train("model.type=sage")
    assert weighted.losses == plain.losses
    assert "does not use them" in weighted.stderr
