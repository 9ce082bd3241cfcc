"""Scripts with only graft.attach added give what they give under plain PyG."""

import sys
import textwrap

import attached_cases as cases
import numpy as np
import pytest
import torch
from support import ROOT, launcher

import graft

ON_RANKS = [sys.executable, ROOT / "tests" / "python" / "attached_on_ranks.py"]
PRELUDE = f"""
import sys
sys.path.append({str(ROOT / "tests" / "python")!r})
import torch, graft
from attached_cases import Net, directed_graph, loss_of, train
torch.manual_seed(0)
data, keys = directed_graph(), {{"threads": 1, "comm.timeout_seconds": 5}}
"""


def script(space, text, ranks=3, status=0):
    (space.folder / "mine.py").write_text(PRELUDE + textwrap.dedent(text))
    result = space.call([*launcher(ranks), sys.executable, "mine.py"], status)
    return result.stdout + result.stderr


@pytest.mark.parametrize("name", cases.scripts.NAMES)
def test_a_script_gives_pygs_losses(name):
    cases.check_script(name, {"threads": 1})


@pytest.mark.parametrize("name", cases.CASES)
def test_a_case_gives_pygs_figures(name):
    cases.check_case(name, {"threads": 1})


def test_the_scripts_on_three_ranks_and_their_dropout_on_any_number(space):
    space.call([*launcher(3), *ON_RANKS, "scripts", space.cluster(3)])
    names = ("gcn", "gat", "han")
    settings = [cases.scripts.Setting(cases.scripts.small_graph(), dropout=0.3) for _ in names]
    alone = [cases.scripts.run(*pair, attached=True).figures for pair in zip(names, settings, strict=True)]
    for rank in range(3):
        np.testing.assert_allclose(np.load(space.folder / f"dropout-3-{rank}.npy"), np.array(alone)[:, :, 0], rtol=1e-4)


def test_the_cases_on_three_ranks_of_which_two_have_an_emulated_gpu(space, monkeypatch):
    monkeypatch.setenv("GRAFT_EMULATE_GPUS", "2")
    space.call([*launcher(3), *ON_RANKS, "cases", space.cluster(3)])


def test_the_summary_names_a_gathered_line_and_its_cost():
    data = cases.directed_graph()
    model = graft.attach(cases.Net(lambda _, h, __: h.cumsum(0) / 100), data)
    cases.train(model, data)
    summary = graft.summary(model)
    (gathered,) = summary["gathered"]
    assert "h.cumsum(0)" in gathered["line"] and "`cumsum`" in gathered["reason"]
    assert (gathered["calls"], gathered["gathered_mib"]) == (3, 3 * 150 * 8 * 4 / 2**20)
    assert summary["backward_passes"] > 0 and summary["ranks"][0]["owned"] == 150

    assert type(graft.detach(model)(data)) is torch.Tensor
    with pytest.raises(graft.InputError, match="is not attached"):
        graft.summary(model)


def test_what_cannot_be_right_is_refused():
    data, model = cases.directed_graph(), cases.Net()
    with pytest.raises(graft.InputError, match=r"train\.lr is for graft\.train"):
        graft.attach(model, data, {"train.lr": 1})
    with pytest.raises(graft.InputError, match="data is a str"):
        graft.attach(model, "cora")
    graft.attach(model, data)
    with pytest.raises(graft.InputError, match=r"call graft\.detach on it first"):
        graft.train(data, model)
    gradients = torch.autograd.grad(cases.loss_of(model, data), model.parameters(), create_graph=True)
    with pytest.raises(graft.InputError, match="differentiated again"):
        gradients[0].square().sum().backward()
    scores = model.eval()(data)
    data.x.zero_()
    with pytest.raises(graft.InputError, match="changed in place"):
        scores.tolist()
    graft.detach(model)


def test_one_rank_may_evaluate_print_and_save_by_itself(space):
    output = script(
        space,
        """
        torch.manual_seed(graft.rank())  # so that each starts with other weights
        model = graft.attach(Net(), data, keys)
        for epoch in range(3):
            loss = train(model, data, epochs=1)[0]
            if graft.rank() == epoch:
                plain = Net()
                plain.load_state_dict(model.state_dict())
                with torch.no_grad():
                    torch.testing.assert_close(model(data).cpu().numpy(), plain(data).numpy())
                torch.save(model, f"model-{epoch}.pt")
                print("loss", loss.item(), len(graft.summary(model)["ranks"]))
            torch.manual_seed(epoch)
        if graft.rank() == 0:
            print("after the others", int(model(data).argmax(1).eq(data.y).sum()))
        """,
    )
    assert output.count("loss") == 3 and "after the others" in output


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            "if graft.rank() == 0: train(model, data)\ntrain(model, data, epochs=1)",
            "let all ranks train with the same lines",
        ),
        ("if graft.rank() == 1: model.last.bias.data += 1\ntrain(model, data)", "rank 1 has other weights"),
        ("if graft.rank() == 0: print(model(data).sum().item())\nelse: import time; time.sleep(60)", "mine.py:9"),
        (
            "data = data.clone(); data.y += graft.rank(); graft.attach(Net(), data)",
            "'y' differs between rank 0 and rank 1",
        ),
        ("train(model, data, lambda *both: loss_of(*both) / (graft.rank() != 2 or 1 // 0))", "ZeroDivisionError"),
    ],
)
def test_ranks_that_part_ways_fail_with_the_line_and_never_hang(space, lines, message):
    (space.folder / "mine.py").write_text(f"{PRELUDE}model = graft.attach(Net(), data, keys)\n{lines}\n")
    with space.start([*launcher(3), sys.executable, "mine.py"]) as job:
        assert job.wait(50) != 0
    assert message in job.stderr
