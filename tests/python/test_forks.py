"""The forks in which most tests run graft behave as the program does."""

import pytest
from support import forked_graft


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_fork_gives_the_programs_weights_output_and_refusal(space, ranks):
    if forked_graft() == ["graft"]:
        pytest.skip("jobs start slowly: GRAFT_BUILD has no Python package that exports graft::run_command_line")

    def outcome():
        return (
            space.train("model.dropout=0.5", ranks=ranks).weights.read_bytes(),
            space.graft("info", "graph", ranks=ranks).stdout,
            space.refusal("model.hiden=4", ranks=ranks),
        )

    forked = outcome()
    space.may_fork = False
    assert outcome() == forked
