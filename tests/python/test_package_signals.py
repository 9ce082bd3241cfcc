"""A job from Python can be held inside an epoch, which shows what is saved when it is killed there."""

import sys

import numpy as np
import pytest
from support import Run, checkpoint_epochs

HELD_IN_THE_FOURTH_EPOCH = """
import sys, time, torch, graft

epochs = []

def loss(scores, y):
    if sys.argv[2] == "held" and len(epochs) == 3 and scores.requires_grad:
        print("held", flush=True)
        time.sleep(200)
    return torch.nn.functional.cross_entropy(scores, y)

keys = {"model.embedding": 4, "train.checkpoint_every": 0, "train.resume": True, "threads": 1, "output": sys.argv[1]}
graft.train("job.yaml", None, keys | {"cluster": sys.argv[3]}, loss=loss, on_epoch=epochs.append)
"""


@pytest.mark.parametrize("ranks", [2, 3])
def test_mpiruns_sigterm_saves_the_learned_rows_of_all_ranks(space, ranks):
    def command(*words):
        cluster = space.cluster(ranks).partition("=")[2]
        script = [sys.executable, "-c", HELD_IN_THE_FOURTH_EPOCH, *words, cluster]
        return ["mpirun", "--oversubscribe", "-np", str(ranks), *script]

    with space.start(command("out", "held")) as job:
        job.wait_until(lambda: job.stdout.count("held") == ranks)
        job.process.terminate()
        assert job.wait() != 0
    assert checkpoint_epochs(space.folder / "out") == [3]
    for folder in ("out", "whole"):
        space.call(command(folder, "free"))
    resumed, whole = (Run(space.folder / folder, "", "") for folder in ("out", "whole"))
    np.testing.assert_allclose(resumed.losses, whole.losses, rtol=1e-5)
