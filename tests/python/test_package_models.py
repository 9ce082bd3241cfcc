"""PyG's models through the Python package: exact on any plan, or refused."""

import copy
import sys

import convolutions
import pytest
import torch
from pyg_models import (
    CLASSES,
    EXACT,
    FEATURES,
    HIDDEN,
    REFUSED,
    WITH_CHANCE,
    WITH_EDGE_ATTR,
    after_a_layer,
    expect_as_in_pyg,
    make,
    pyg,
    pyg_data,
)
from safetensors.torch import save_file
from support import ROOT, random_graph, with_edge_features, with_weights

import graft


@pytest.fixture
def data():
    return pyg_data(with_weights(random_graph()))


@pytest.fixture
def alone(space, monkeypatch):
    monkeypatch.chdir(space.folder)
    return [space.cluster(1), "threads=1"]


@pytest.mark.parametrize("name", EXACT)
def test_a_model_equals_plain_pyg(name, data, alone):
    expect_as_in_pyg(make(EXACT[name]), data, alone)


@pytest.mark.parametrize("name", WITH_EDGE_ATTR)
def test_edge_attr_reaches_a_model(name, alone):
    expect_as_in_pyg(make(WITH_EDGE_ATTR[name]), pyg_data(with_edge_features(random_graph())), alone)


def test_all_equal_it_on_three_ranks_with_and_without_replicas(space):
    script = ROOT / "tests" / "python" / "models_on_ranks.py"
    space.call(["mpirun", "--oversubscribe", "-np", "3", sys.executable, script, space.cluster(3)])


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_that_cannot_be_exact_is_refused_before_training(name, data, alone, space):
    factory, reason = REFUSED[name]
    model = make(factory)
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(graft.InputError, match="cannot run exactly") as refusal:
        graft.train(data, model, [*alone, "output=run"])
    assert reason in str(refusal.value)
    assert not (space.folder / "run" / "metrics.jsonl").exists()
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_a_refusal_names_the_line(data, alone):
    class Sorts(torch.nn.Module):
        def forward(self, x, edge_index):
            return x.sort(0).values

    with pytest.raises(graft.InputError, match=r"Sorts, .*test_package_models.py:\d+ \(return x.sort"):
        graft.predict(data, Sorts(), alone)


@pytest.mark.parametrize("name", ["GCN", "GAT", "changes in place", "its own in-degrees", "statistics"])
@pytest.mark.parametrize("vertices", [2, HIDDEN, FEATURES])
def test_a_graph_as_large_as_a_layer_is_wide(name, vertices, alone):
    expect_as_in_pyg(make(EXACT[name]), pyg_data(random_graph(vertices)), alone)


def test_evaluation_may_take_more_hops_than_training(data, alone):
    deeper = after_a_layer(
        lambda net, h, edges: h if net.training else net.b(h, edges), b=lambda: pyg.GCNConv(HIDDEN, HIDDEN)
    )
    expect_as_in_pyg(make(deeper), data, alone)


@pytest.mark.parametrize("name", WITH_CHANCE)
def test_chance_is_drawn_anew_in_each_pass_and_not_in_evaluation(name, data, alone):
    model = make(WITH_CHANCE[name])
    state = torch.get_rng_state()
    with graft.Session(data, model, alone) as session:
        assert not torch.allclose(session.train_pass().scores, session.train_pass().scores, atol=1e-3)
        out = session.evaluation_pass()
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(out.scores, model.eval()(data.x, data.edge_index, data.edge_weight)[out.vertices])


@pytest.mark.parametrize("density", [1, 0.05])
@pytest.mark.parametrize(("name", "kind"), [("gcn", pyg.GCN), ("sage", pyg.GraphSAGE), ("gin", pyg.GIN)])
def test_a_ready_made_model_becomes_the_built_in_one(name, kind, density, alone):
    """It has the same dropout masks, and the plan that follows from the same fused operations."""
    data = pyg_data(random_graph(density=density))
    model = make(lambda: kind(FEATURES, HIDDEN, 3, CLASSES, dropout=0.5))
    save_file(model.state_dict(), "start.safetensors")
    keys = [*alone, "train.epochs=5"]
    built_in = graft.train(
        data, name, [*keys, "model.layers=3", f"model.hidden={HIDDEN}", "model.init_from=start.safetensors"]
    )
    given = graft.train(data, model, keys)
    assert [line["loss"] for line in given.metrics] == pytest.approx([line["loss"] for line in built_in.metrics], 1e-5)
    assert given.summary["predicted_epoch_seconds"] == pytest.approx(built_in.summary["predicted_epoch_seconds"])


def test_the_manual_has_every_convolution(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    heading, _, verdicts = convolutions.table().partition(":\n")
    page = (ROOT / "docs" / "convolutions.md").read_text()
    if heading.rpartition(" in ")[2] in page:  # another version of PyG has other ones
        assert verdicts in page
    assert "`TransformerConv`" in verdicts.partition("Refused")[0]
