import logging

import pytest
from click.testing import CliRunner

from monitor.cli import main


@pytest.fixture(autouse=True)
def no_backtest(request, monkeypatch):
    """It takes most of the time, and only the floors come from it."""
    if "floors" not in request.node.name:
        monkeypatch.setattr("monitor.tasks.init._floors", lambda *_, **__: ())


@pytest.fixture
def init():
    """Runs the command for a project, and types the answers to its questions."""

    def run(project, *options, answers=None):
        asking = ["--ask"] if answers else []
        words = ["init", project.source.url, "-c", str(project.path), *options, *asking]
        result = CliRunner().invoke(
            main, words, input="".join(f"{one}\n" for one in answers or ()), catch_exceptions=False
        )
        logging.getLogger().handlers.clear()
        assert result.exit_code == 0, result.output
        return result.stdout

    return run
