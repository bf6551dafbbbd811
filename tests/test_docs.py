"""The manual's examples load, and what it lists is what there is."""

import doctest
import re
import shlex
import textwrap
from pathlib import Path

import pytest

from monitor.cli import main
from monitor.config.floors import Floor
from monitor.config.load import load
from monitor.config.model import Model
from monitor.config.relations import Labels
from monitor.config.settings import Receiver, Settings
from monitor.results.alerts import AlertName
from monitor.scoring.catalog import DECLARED
from monitor.web import gauges
from tests.support.processes import make_certificate

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
EXAMPLES = [
    (name, block) for name, text in PAGES.items() for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)
]
SOURCE, MODEL = "source: sqlite:///a.db\n", "models:\n  m:\n    table: p\n"


@pytest.mark.parametrize(("page", "block"), EXAMPLES, ids=[name for name, _ in EXAMPLES])
def test_every_example_config_loads(page, block, tmp_path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", block):
        monkeypatch.setenv(name, "T1/B2/C3" if "SLACK" in name else "example-secret")
    if "tls:" in block:
        make_certificate(tmp_path)
        (tmp_path / "token").write_text("example-secret")
    if page == "recipes.md":
        block = SOURCE + "models:\n" + textwrap.indent(block, "  ")
    elif page == "configuration.md":
        block = SOURCE + MODEL + "    columns: {decision: d}\n" + textwrap.indent(block, "    ")
    elif "models:\n" not in block:
        block += SOURCE + MODEL.replace("m:", "fraud:") + "    threshold: 0.5\n"
    (tmp_path / "monitor.yaml").write_text(block)
    assert load(tmp_path / "monitor.yaml").models


@pytest.mark.parametrize("section", [Settings, Model, Labels, Floor, Receiver])
def test_every_key_is_documented(section):
    text = PAGES["alerts.md" if section is Receiver else "configuration.md"]
    assert [name for name, field in section.model_fields.items() if f"`{field.alias or name}`" not in text] == []


def test_every_metric_alert_and_gauge_is_documented():
    assert [name for name in DECLARED if f"`{name}`" not in PAGES["numbers.md"]] == []
    assert [name for name in AlertName if f"`{name}`" not in PAGES["alerts.md"]] == []
    families = [family for family in vars(gauges).values() if isinstance(family, gauges.Family)]
    assert [family.name for family in families if f"`{family.name}`" not in PAGES["gauges.md"]] == []


def test_the_python_examples_give_what_they_show():
    options = {"module_relative": False, "optionflags": doctest.NORMALIZE_WHITESPACE}
    failed, attempted = doctest.testfile(str(ROOT / "docs/python.md"), **options)
    assert failed == 0 < attempted


def test_every_example_command_parses():
    lines = [line for text in PAGES.values() for line in re.findall(r"^monitor (.*)", text, re.MULTILINE)]
    assert len(lines) > 5
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        main.commands[name].make_context(name, words)


def test_every_link_leads_somewhere():
    for name, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", text):
            target = (ROOT if name == "README.md" else ROOT / "docs") / (file or name)
            assert target.exists(), (name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], (
                name,
                anchor,
            )
