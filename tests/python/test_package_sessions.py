"""A Session is the lower half of Graft's own loop: it has the same optimizer, and the same checkpoints."""

import copy

import pytest
import torch
import torch.nn.functional as F
from pyg_models import CLASSES, FEATURES, HIDDEN, make, pyg, pyg_data
from safetensors.torch import load_file
from support import random_graph

import graft

# Learned rows, under everything that shapes an update.
RECIPE = {
    "model.embedding": 3,
    "train.epochs": 6,
    "train.optimizer": "adamw",
    "train.weight_decay": 0.1,
    "train.clip_grad_norm": 0.1,
    "train.schedule.type": "step",
    "train.schedule.step_epochs": 2,
    "train.checkpoint_every": 1,
}


@pytest.fixture
def data():
    return pyg_data(random_graph())


@pytest.fixture
def keys(space, monkeypatch):
    monkeypatch.chdir(space.folder)
    return {"cluster": space.cluster(1).partition("=")[2], "threads": 1}


def gcn(**options):
    return make(lambda: pyg.GCN(FEATURES, HIDDEN, 2, CLASSES, **options))


def own_loop(data, keys, epochs):
    with graft.Session(data, gcn(dropout=0.3), keys) as session:
        optimizer = torch.optim.Adam(session.parameters())
        scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 4])
        session.resume(optimizer, scheduler)
        while session.epoch < epochs:
            out = session.train_pass()
            session.backward(F.cross_entropy(out.scores[out.train_mask], out.labels[out.train_mask]))
            optimizer.step()
            scheduler.step()
            session.save_checkpoint(optimizer, scheduler)
        session.save("weights.safetensors")
    with pytest.raises(RuntimeError, match="closed"):
        session.train_pass()
    return load_file("weights.safetensors")


def test_a_session_saves_and_resumes(data, keys):
    whole = copy.deepcopy(own_loop(data, keys | {"output": "whole"}, 5))
    keys |= {"output": "parts"}
    own_loop(data, keys, 3)
    torch.testing.assert_close(own_loop(data, keys, 5), whole, rtol=0, atol=0)

    with graft.Session(data, gcn(), keys) as session, pytest.raises(graft.InputError, match="overwrite=true"):
        session.save_checkpoint()
    data.x[0] += 1
    with pytest.raises(graft.InputError, match="its features"):
        own_loop(data, keys, 6)


def by_trainer(data, keys, epochs):
    graft.train(data, "gcn", keys | {"train.epochs": epochs, "train.resume": True})
    return copy.deepcopy(load_file(f"{keys['output']}/model.safetensors"))


def by_session(data, keys, epochs, own_adam=False):
    with graft.Session(data, "gcn", keys) as session:
        optimizers = [torch.optim.Adam(session.parameters(), session.learning_rate)] if own_adam else []
        session.resume(*optimizers)
        while session.epoch < epochs:
            out = session.train_pass()
            session.backward(F.cross_entropy(out.scores[out.train_mask], out.labels[out.train_mask]))
            (optimizers[0] if own_adam else session).step()
        session.save_checkpoint(*optimizers)
        session.save("weights.safetensors")
    return copy.deepcopy(load_file("weights.safetensors"))


def by_torchs_adam(data, keys, epochs):
    return by_session(data, keys, epochs, own_adam=True)


@pytest.mark.parametrize(
    ("first", "second", "recipe"),
    [
        (by_session, by_session, RECIPE),
        (by_session, by_trainer, RECIPE),
        (by_trainer, by_session, RECIPE),
        (by_torchs_adam, by_trainer, {"model.embedding": 3, "train.weight_decay": 0}),
        (by_trainer, by_torchs_adam, {"model.embedding": 3, "train.weight_decay": 0}),
    ],
)
def test_either_loop_goes_on_from_the_other_to_the_trainers_weights(data, keys, first, second, recipe):
    expected = by_trainer(data, keys | recipe | {"output": "whole"}, 6)
    keys |= recipe | {"output": "parts"}
    first(data, keys, 3)
    torch.testing.assert_close(second(data, keys, 6), expected, rtol=1e-4, atol=1e-5)


def test_a_step_needs_a_backward(data, keys):
    with graft.Session(data, "gcn", keys) as session, pytest.raises(Exception, match="step follows a backward"):
        session.step()


def test_a_session_refuses_the_checkpoint_of_another_model(data, keys):
    by_trainer(data, keys | {"output": "run", "model.dropout": 0.1}, 2)
    with pytest.raises(graft.InputError, match=r"model.dropout is 0.1 in the checkpoint"):
        by_session(data, keys | {"output": "run"}, 3)


@pytest.mark.parametrize("epochs", [12, 14])
def test_the_trainer_keeps_and_evaluates_what_a_session_has_trained(data, keys, epochs):
    keys |= {"output": "run", "train.patience": 5}
    by_trainer(data, keys, 2)
    by_session(data, keys, 12)
    summary = graft.train(data, "gcn", keys | {"train.epochs": epochs, "train.resume": True}).summary
    assert summary["epochs"] == epochs and summary["best_epoch"] >= 12 and summary["val_accuracy"] > 0
