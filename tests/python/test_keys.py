"""graft keys, and the page that it writes."""

import re

import yaml
from support import ROOT


def test_the_page_is_what_the_program_prints(space):
    page = space.graft("keys", "--markdown").stdout
    assert page == (ROOT / "docs" / "keys.md").read_text(), "run: graft keys --markdown > docs/keys.md"


def test_every_key_has_a_meaning_and_a_default_that_changes_nothing(space):
    rows = re.findall(r"^\| `(\S+)` \| `?(.*?)`? \| (.*) \|$", space.graft("keys", "--markdown").stdout, re.MULTILINE)
    listed = re.findall(r"^(\S+) \(", space.graft("keys").stdout, re.MULTILINE)
    assert sorted(listed) == sorted(key for key, _, _ in rows)
    assert [key for key, _, meaning in rows if not meaning.endswith(".")] == []

    def settings(output, *overrides):
        space.graft("train", "graph", *overrides, "train.epochs=1", f"output={output}")
        return {**yaml.safe_load((space.folder / output / "config.yaml").read_text()), "output": None}

    def names(section, prefix=""):
        for name, value in section.items():
            yield from names(value, f"{prefix}{name}.") if isinstance(value, dict) and value else [prefix + name]

    plain = settings("plain")
    assert sorted(names(plain)) == sorted(listed)
    assert settings("spelled", *(f"{key}={default}" for key, default, _ in rows if default)) == plain


def test_the_help_leads_to_the_keys_and_a_prefix_picks_some(space):
    assert "graft keys" in space.graft("train", "--help").stdout
    text = space.graft("keys", "train.l", ranks=2).stdout
    assert re.findall(r"^\S.*", text, re.MULTILINE) == ["train.lr (default: 0.01)"]
    assert "no key starts with 'trian'" in space.error("keys", "trian")
