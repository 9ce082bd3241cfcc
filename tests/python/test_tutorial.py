"""The tutorial's commands, run as they are written, and the links of the whole manual."""

import re

import numpy as np
import pytest
from support import ROOT, Run
from test_launch import as_user, hosts, needs_ssh

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
TUTORIAL = FENCED.findall((ROOT / "docs" / "tutorial.md").read_text())
SCRIPTS = [text for language, text in TUTORIAL if language == "sh"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shown(start):
    """The lines of the sample output that starts so."""
    (sample,) = [text for language, text in TUTORIAL if language == "text" and text.startswith(start)]
    return sample.splitlines()


def bash(script):
    return ["bash", "-e", "-o", "pipefail", "-c", script]


def expect_the_same_training_on_two_ranks(space, name):
    alone, run = (Run(space.folder / "runs" / folder, "", "") for folder in ("papers", name))
    assert [rank["owned"] > 0 for rank in run.summary["ranks"]] == [True, True]
    np.testing.assert_allclose(run.losses, alone.losses, rtol=1e-3)


def test_the_steps_on_one_machine(space):
    output = space.call(bash("".join(script for script in SCRIPTS if "graft launch" not in script))).stdout
    lines = output.splitlines()
    assert set(shown("Vertices")) <= set(lines)
    for row in shown("id,prediction"):
        assert row.rpartition(",")[0] in [line.rpartition(",")[0] for line in lines]
    assert shown("rank ")[0] in lines

    expect_the_same_training_on_two_ranks(space, "two-ranks")
    first, second = map(float, re.findall(r'^\{"epoch":100,"loss":(.*)$', output, re.MULTILINE))
    assert second == pytest.approx(first, rel=1e-3)

    report = (space.folder / "runs" / "two-ranks" / "report.html").read_text().replace("&#39;", "'")
    panels = re.findall(r"^- \*\*(.*?)\*\*", (ROOT / "docs" / "tutorial.md").read_text(), re.MULTILINE)
    assert panels and all(f"<h2>{panel}" in report for panel in panels)


@needs_ssh
def test_the_steps_on_two_hosts(space):
    space.call(bash("".join(script for script in SCRIPTS if not re.search("graft launch|two-ranks", script))))
    with hosts(space) as services:
        services.start_ssh()
        on_two_hosts = "".join(script for script in SCRIPTS if "graft launch" in script)
        output = space.call(as_user(services, *bash(on_two_hosts))).stdout
    assert set(shown("Ready")) <= set(output.splitlines())
    cluster = (space.folder / "runs" / "two-hosts" / "cluster.yaml").read_text()
    assert re.findall(r'host: "([\w-]+)"', cluster) == ["big-box", "old-box"]
    expect_the_same_training_on_two_ranks(space, "two-hosts")


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links_of(PAGES[0])}
