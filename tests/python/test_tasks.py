"""Losses, schedules and metrics are those of PyTorch and scikit-learn."""

import numpy as np
import pytest
import torch
from reference import check_against, pyg_model, tensors
from sklearn import metrics
from sklearn.utils.class_weight import compute_class_weight
from support import random_graph
from torch.nn import functional
from torch.optim import lr_scheduler


def check(space, overrides, outputs=None, **training):
    """Trains on three ranks, and returns the run with the labels and logits of the test split."""
    data = tensors(space.graph)
    (run,) = check_against(pyg_model("gcn", data, outputs=outputs), space, data, overrides, [3], **training)
    mask = space.graph["test_mask"]
    return run, space.graph["y"][mask], space.predict(run.weights).logits[mask]


def expect(run, **figures):
    assert {name: run.metrics[-1][f"test_{name}"] for name in figures} == pytest.approx(figures, abs=1e-4)


def f1_scores(truth, predicted):
    return {
        f"{kind}_f1": metrics.f1_score(truth, predicted, average=kind, zero_division=0) for kind in ("micro", "macro")
    }


@pytest.mark.parametrize("classes", [2, 5])
def test_classes_with_balanced_weights(space, classes):
    space.use(random_graph(classes=classes))
    y = space.graph["y"][space.graph["train_mask"]]
    weight = torch.tensor(compute_class_weight("balanced", classes=np.arange(classes), y=y)).float()
    overrides = ["train.class_weights=balanced", "train.metrics=[macro_f1, micro_f1, roc_auc, loss]"]
    run, truth, logits = check(space, overrides, loss_of=torch.nn.CrossEntropyLoss(weight))
    chances = torch.from_numpy(logits).double().softmax(1).numpy()
    area = metrics.roc_auc_score(truth, chances[:, 1] if classes == 2 else chances, multi_class="ovr")
    expect(run, roc_auc=area, loss=metrics.log_loss(truth, chances), **f1_scores(truth, logits.argmax(1)))


def test_roc_auc_counts_ties_half(space):
    graph = random_graph(classes=2)
    space.use({**graph, "x": np.sign(graph["x"][:, :2]), "edge_index": graph["edge_index"][:, :0]})
    run, truth, logits = check(space, [])
    assert len(np.unique(logits, axis=0)) == 4
    expect(run, roc_auc=metrics.roc_auc_score(truth, logits[:, 1] - logits[:, 0]))


def test_several_labels_with_weights(space):
    space.use({**space.graph, "y": (space.graph["x"][:, :4] > 0.6).astype(np.float32)})
    loss_of = torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor([1, 2, 0.5, 3]))
    overrides = ["train.class_weights=[1, 2, 0.5, 3]", "train.metrics=[roc_auc, accuracy, micro_f1, macro_f1]"]
    run, truth, logits = check(space, overrides, outputs=4, loss_of=loss_of)
    expect(
        run,
        roc_auc=metrics.roc_auc_score(truth, logits),
        accuracy=metrics.accuracy_score(truth, logits > 0),
        **f1_scores(truth, logits > 0),
    )
    predicted = space.predict(run.weights)
    assert [row["prediction"] for row in predicted.predictions] == [
        "|".join(map(str, np.flatnonzero(row > 0))) for row in predicted.logits
    ]


def test_regression_with_missing_values(space):
    y = space.graph["x"][:, :2] * 3 + 1
    y[::3, 1] = np.nan
    space.use({**space.graph, "y": y})
    run, truth, values = check(
        space, [], outputs=2, loss_of=lambda out, y: functional.mse_loss(out[~y.isnan()], y[~y.isnan()])
    )
    known = ~np.isnan(truth)
    expect(
        run,
        rmse=np.mean(
            [metrics.root_mean_squared_error(truth[rows, c], values[rows, c]) for c, rows in enumerate(known.T)]
        ),
    )
    assert run.summary["val_rmse"] == min(line["val_rmse"] for line in run.metrics)
    predicted = space.predict(run.weights)
    assert [np.float32(row["prediction_2"]) for row in predicted.predictions] == list(predicted.logits[:, 1])


def warm_cosine(optimizer):
    phases = [
        lr_scheduler.LambdaLR(optimizer, lambda step: (step + 1) / 3),
        lr_scheduler.CosineAnnealingLR(optimizer, 7),
    ]
    return lr_scheduler.SequentialLR(optimizer, phases, [3])


@pytest.mark.parametrize(
    ("setting", "schedule"),
    [
        ("{type: cosine, warmup_epochs: 3}", warm_cosine),
        ("{type: step, step_epochs: 4, step_factor: 0.1}", lambda o: lr_scheduler.StepLR(o, 4, 0.1)),
    ],
)
def test_schedules(space, setting, schedule):
    data = tensors(space.graph)
    check_against(pyg_model("gcn", data), space, data, [f"train.schedule={setting}"], [1], schedule=schedule)


def test_early_stopping_keeps_the_best_model(space):
    cluster = {"ranks": [{"dense_gflops": 0.001, "mbit": 0.01}, {"count": 2, "dense_gflops": 0.01, "mbit": 1000}]}
    without_rank_0 = [f"cluster={space.write_yaml('far.yaml', cluster)}", "plan.drop_ranks=true", "train.metrics=loss"]
    run = space.train(*without_rank_0, "train.epochs=500", "train.patience=7", ranks=3)
    best = run.summary["best_epoch"]
    assert run.summary["stopped_early"]
    assert len(run.metrics) == best + 7
    assert run.metrics[best - 1]["val_loss"] == min(line["val_loss"] for line in run.metrics)
    shorter = space.train(*without_rank_0, f"train.epochs={best}", ranks=3)
    assert (run.folder / "best.safetensors").read_bytes() == shorter.weights.read_bytes() != run.weights.read_bytes()


def test_settings_that_do_not_suit_the_dataset(space):
    assert "has 2 numbers and the dataset has 5 classes" in space.refusal("train.class_weights=[1, 2]", ranks=2)
    assert "train.metrics has rmse" in space.refusal("train.metrics=rmse")
    assert "this model has no options" in space.refusal("model.options.depth=2", ranks=2)
    (space.folder / "graph" / "val_mask.npy").unlink()
    assert "needs a validation split" in space.refusal("train.patience=3")
