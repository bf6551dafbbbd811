import pytest


@pytest.mark.parametrize(
    ("count", "instead"), [("tp", "recall"), ("fp", "false_alarms"), ("FN", "recall"), ("tn", "fpr")]
)
def test_a_floor_on_a_count_is_told_what_to_watch_instead(project, count, instead):
    for floors in ({count: 10}, {count: 0.5}, {"metric": count}, [{"metric": count, "max": 10}]):
        (line,) = project.configure(floors=floors).refusal("check").splitlines()
        assert f"{count} is a count" in line and f"metric: {instead}" in line


def test_an_unknown_metric_is_not_said_to_lie_between_0_and_1(project):
    assert "'misses' is not a metric here" in project.configure(floors={"misses": 10}).refusal("check")
    assert "For 80%, write 0.8" in project.configure(floors={"f1": 80}).refusal("check")
