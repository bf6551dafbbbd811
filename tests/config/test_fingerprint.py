"""Counts are rebuilt when a setting that defines them changes, and never because the monitor was upgraded."""

import pytest

from monitor.config.document import Document
from monitor.config.fingerprint import fingerprint, has_fingerprint
from monitor.config.load import validate
from monitor.config.model import Model

SOURCE = "postgresql://reader:secret@127.0.0.1:1/app?sslmode=disable"
PLAIN = {"table": "p", "threshold": 0.5, "segments": ["shop"]}
CLASSES = {"table": "p", "classes": {"a": "score_a", "b": "score_b"}, "window_by": "label"}
SCHEDULED = {
    "query": "SELECT * FROM p",
    "where": "shop <> 'é'",
    "columns": {"score": "s", "weight": "w", "id": "key"},
    "threshold": [{"value": 0.3}, {"value": 0.6, "from": "2026-02-01T10:00:00+02:00", "when": {"shop": ["a", "b"]}}],
    "labels": {"table": "l", "where": "final", "columns": {"label": "verdict"}},
    "positive": "fraud",
    "negative": ["ok", "fine"],
    "timezone": "Europe/Berlin",
    "assume_negative_after": "90d",
    "assume_negative_for": "unflagged",
    "max_segment_values": 7,
    "rules": {"big": "amount > 5"},
}


def model(keys):
    return validate(Document.from_mapping({"source": SOURCE, "models": {"m": keys}})).models["m"]


@pytest.mark.parametrize(
    ("keys", "of_format_0001", "of_format_0002"),
    [
        (
            PLAIN,
            "9f87a4e6befb249fee2a112d1c1f49d86b1759505589d6fa03887d1c4c2b3a1f",
            "e63d9d32352c5a5a336d9c17a2ef037379acba9b96a326ffda453adcfe66fe19",
        ),
        (
            SCHEDULED,
            "3985765b10a87b2dd87b6e6d282c299a39b1fd3779ae5de2dabdc8762efb89d4",
            "db897eae6839763417a4d6a8eb38126ffaa52f41d17e80c9ae7a6bf854e7c140",
        ),
        (
            CLASSES,
            "c7264668a2c0fc5affbafc67abbd33eda19fb808c4feb8ddf4a999f45f229820",
            "a473e4e72b69097eea86594e804f874dda9d93de35092f35e2b0d1cc2bf32341",
        ),
    ],
    ids=["plain", "scheduled", "classes"],
)
def test_the_digests_that_releases_wrote_are_still_recognized(keys, of_format_0001, of_format_0002):
    for saved in (of_format_0001, of_format_0002):
        assert has_fingerprint(model(keys), saved)
        assert not has_fingerprint(model(keys | {"timezone": "Asia/Tokyo"}), saved)


def test_a_key_that_a_release_adds_changes_it_only_once_it_is_used():
    class Later(Model):
        novelty: int = 0

    def later(**keys):
        return Later.model_validate(PLAIN | {"source": SOURCE} | keys)

    assert fingerprint(later()) == fingerprint(later(novelty=0)) == fingerprint(model(PLAIN))
    assert fingerprint(later(novelty=1)) != fingerprint(model(PLAIN))


@pytest.mark.parametrize(
    "keys",
    [{"windows": ["2h"]}, {"floors": {"f1": 0.5}}, {"maturity": "1d"}, {"source": SOURCE.replace("secret", "other")}],
    ids=lambda keys: next(iter(keys)),
)
def test_settings_that_only_read_the_counts_leave_it_alone(keys):
    assert fingerprint(model(PLAIN | keys)) == fingerprint(model(PLAIN))
