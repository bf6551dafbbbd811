"""Each schema gives its true counts, after just the questions that its data can't answer."""

import re

import pytest

from tests.support import schemas
from tests.support.schemas import load


@pytest.mark.parametrize("make", schemas.SCHEMAS)
def test_it_gives_the_true_counts(project, init, make, monkeypatch):
    schema, trials = make(), []
    monkeypatch.setattr("monitor.cli.init._show_trial", trials.append)
    load(project, schema.tables)
    said = init(project, *schema.options, answers=schema.answers.values())
    assert re.findall(r"^(\S+) \(.*Enter leaves it blank\)", said, re.MULTILINE) == list(schema.answers), said
    assert [words for words in schema.written if words not in project.path.read_text()] == [], said
    (trial,) = trials
    assert trial.problems == []
    for window in trial.windows.values():
        expected = schema.counts(window.start, window.end)
        assert {cell: window.whole_model.counts.by_outcome[cell] for cell in expected} == expected
    assert min(expected.values()) > 0


@pytest.mark.parametrize("make", schemas.SCHEMAS[2:4] + schemas.SCHEMAS[7:8] + schemas.SCHEMAS[13:15])
def test_without_a_terminal_a_question_is_a_blank_that_the_config_refuses(project, init, make):
    schema = make()
    load(project, schema.tables)
    (key,) = schema.answers
    assert f"Fill in `{key}`" in init(project, *schema.options)
    assert "# QUESTION: " in project.path.read_text()
    assert key.rpartition(".")[2] in project.refusal("check")
