"""What the numbers mean."""

from datetime import timedelta

import pytest

from tests.support.project import COLUMNS, NOW, ago, counts, firing


def test_rare_positives(project):
    project.source.create().add(40, 0.9, 1).add(50, 0.9, 0).add(10, 0.1, 1).add(9900, 0.1, 0)
    window = project.configure().window()
    expected = {
        "precision": 4 / 9,
        "recall": 0.8,
        "f1": 4 / 7,
        "accuracy": 0.994,
        "fpr": 50 / 9950,
        "prevalence": 0.005,
    }
    expected |= {"flag_rate": 0.009, "flagged_per_day": 90, "false_alarms_per_day": 50, "label_coverage": 1}
    assert {name: window[name] for name in expected} == pytest.approx(expected)
    assert (window["start"], window["end"]) == ("2026-02-28T12:00:00Z", "2026-03-01T12:00:00Z")


def test_undefined_is_not_zero(project):
    project.source.create()
    project.configure(floors={"precision": 0.5, "recall": 0.5, "f1": 0.5})
    status = project.cycle()
    assert [status["windows"]["24h"][name] for name in ("precision", "recall", "f1")] == [None] * 3
    assert firing(status) == []
    project.source.add(50, 0.1, 1)
    status = project.cycle(minutes=1)
    assert [status["windows"]["24h"][name] for name in ("precision", "recall", "f1")] == [None, 0, 0]
    assert firing(status) == ["f1", "recall"]


def test_a_label_from_the_future_waits_for_its_time(project):
    project.source.create().add(1, 0.9, 1, labeled_at=NOW + timedelta(seconds=30)).add(
        2, 0.9, 1, labeled_at="2099-01-01"
    )
    assert counts(project.configure().window()) == {"unlabeled": 3}
    status = project.cycle(minutes=1)
    assert (counts(status["windows"]["24h"]), status["newest_label_age_seconds"]) == ({"tp": 1, "unlabeled": 2}, 30)


def test_a_new_threshold_rebuilds_counts_keeps_history_and_offers_a_schedule(project):
    project.source.create().add(3, 0.6, 1).add(1, 0.9, 1)
    project.configure().cycle()
    result = project.configure(threshold=0.8).command("run", "--once", "--now", "2026-03-01T12:01Z")
    assert "[{value: 0.5}, {value: 0.8, from: 2026-03-01T12:00:00Z}]" in result.stderr
    assert [(row["threshold"], row["tp"]) for row in project.recorded()] == [(0.5, 4), (0.8, 1)]


def test_an_earlier_time_stores_and_sends_nothing(project, inbox):
    project.source.create().add(50, 0.9, 0, at=ago(days=2))
    project.top = {"notify": [{"webhook": inbox.url}]}
    project.configure(floors={"precision": 0.5}).cycle()
    assert firing(project.cycle(days=-1.5)) == ["precision"]
    assert (len(project.recorded()), firing(project.json("status")["models"]["m"]), inbox.messages) == (1, [], [])


def test_a_longer_window_extends_the_backfill(project):
    project.source.create().add(1, 0.9, 1).add(2, 0.9, 1, at=ago(days=45))
    project.configure().cycle()
    assert counts(project.configure(windows=["60d"]).window(minutes=1)) == {"tp": 3}


def test_a_logged_decision_outranks_the_score(project):
    project.source.create(columns=COLUMNS | {"blocked": "text"})
    project.source.add(1, 0.1, 1, blocked="yes").add(2, 0.99, 0, blocked="false").add(4, 0.99, 0, blocked="review")
    assert counts(project.configure(columns={"decision": "blocked"}).window()) == {"tp": 1, "tn": 2, "invalid": 4}


def test_rules_without_a_score_flag_on_any_hit(project):
    project.source.create(columns={"predicted_at": "time", "label": "int", "n": "int"})
    project.source.add(4, None, 1, n=1).add(2, None, 1, n=2).add(1, None, 0, n=2).add(20, None, 0, n=3).add(1, None, 1)
    window = project.configure(threshold=None, rules={"low": "n <= 2", "one": "n = 1", "noisy": "n >= 2"}).window()
    assert counts(window) == {"tp": 6, "fp": 21, "fn": 1}
    assert {name: rule["unique_positives"] for name, rule in window["rules"].items()} == {
        "low": 0,
        "one": 0,
        "noisy": 0,
    }
    assert window["rules"]["noisy"]["f1_without"] == pytest.approx(12 / 14)
    assert window["rule_set"] == {
        "f1": pytest.approx(12 / 34),
        "best_subset": {"keep": ["low"], "drop": ["noisy", "one"], "f1": pytest.approx(12 / 14)},
    }


class TestSegmentCap:
    @pytest.fixture
    def source(self, project):
        return project.source.create(columns=COLUMNS | {"shop": "text"})

    def shops(self, project, **later):
        return {name: entry["tp"] for name, entry in project.window(**later)["segments"]["shop"].items()}

    def test_the_largest_get_the_slots_even_if_small_ones_are_newer(self, project, source):
        source.add(1, 0.9, 1, shop="a").add(2, 0.9, 1, shop="b").add(3, 0.9, 1, shop="c").add(4, 0.9, 1)
        source.add(9, 0.9, 1, ago(days=5), shop="z")
        project.configure(segments=["shop"], max_segment_values=2, windows=["7d"])
        assert self.shops(project) == {"z": 9, "c": 3, "(null)": 4, "(other)": 3}

    def test_later_values_come_first_served_and_take_over_from_those_that_left(self, project, source):
        source.add(1, 0.9, 1, shop="a")
        project.configure(segments=["shop"], max_segment_values=2, lookback="1d").cycle()
        for hours, shop in ((10, "b"), (11, "c")):
            source.add(hours, 0.9, 1, NOW + timedelta(hours=hours - 1), shop=shop)
            found = self.shops(project, hours=hours)
        assert found == {"a": 1, "b": 10, "(other)": 11}
        project.cycle(hours=23)
        assert self.shops(project, hours=30) == {"b": 10, "c": 11}

    def test_a_value_that_a_floor_names_is_never_merged(self, project, source):
        source.add(1, 0.9, 1, shop="a").add(2, 0.9, 1, shop="b")
        project.configure(segments=["shop"], max_segment_values=1).cycle()
        floor = {"metric": "precision", "min": 0.5, "segment": "shop", "value": "a"}
        assert self.shops(project.configure(segments=["shop"], max_segment_values=1, floors=[floor])) == {
            "a": 1,
            "b": 2,
        }
