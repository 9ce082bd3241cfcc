"""Dated labels and labelled pairs with PyG's models."""

import sys

import pytest
from support import ROOT, launcher

MODELS = ["GCN with batch norm and JK", "GAT", "TAGConv", "its own out-degrees", "GraphNorm and PairNorm", "GINEConv"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_each_label_gets_pygs_scores_on_what_it_may_see(space, ranks):
    script = ROOT / "tests/python/subjects_on_ranks.py"
    space.call([*launcher(ranks), sys.executable, script, space.cluster(ranks), *MODELS])
