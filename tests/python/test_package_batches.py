"""Batches, samples and predictions of a few vertices with PyG's models."""

import sys

import numpy as np
from support import ROOT, launcher


def test_batches_are_pygs_and_depend_on_no_plan(space):
    for ranks in (1, 3):
        space.call([*launcher(ranks), sys.executable, ROOT / "tests/python/batches_on_ranks.py", space.cluster(ranks)])
    np.testing.assert_allclose(*(np.load(space.folder / f"losses-{ranks}.npy") for ranks in (1, 3)), rtol=1e-3)
