"""A label finds its own prediction and no other, however the two tables store the id."""

import pytest

from tests.support.project import counts

LONG = [1700000000000000000 + step for step in range(3)]
UUIDS = [f"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1{digit}" for digit in range(3)]
HEX = [uuid.replace("-", "") for uuid in UUIDS]


def labeled(project, ours, theirs, indexed=()):
    """Three predictions. The first is labeled 0 and then 1, the second 0, and the third not at all."""
    source = project.source.create(columns={"id": ours[0], "predicted_at": "time", "score": "double"}, indexed=indexed)
    source.create("l", {"id": theirs[0], "label": "int", "labeled_at": "time"}, indexed)
    for id_ in ours[1]:
        source.add(1, 0.9, None, id=id_)
    labels = ((theirs[1][0], 0, "10:30"), (theirs[1][0], 1, "11:00"), (theirs[1][1], 0, "11:00"))
    source.insert("l", [{"id": id_, "label": y, "labeled_at": f"2026-03-01 {at}:00"} for id_, y, at in labels])
    return project.configure(labels={"table": "l"})


SPELLINGS = {
    "19 digits and their text": (("int", LONG), ("text", list(map(str, LONG)))),
    "19 digits as text and as a decimal": (("text", list(map(str, LONG))), ("digits", LONG)),
    "19 digits as an integer and a decimal": (("int", LONG), ("digits", LONG)),
    "an integer and pandas' text": (("int", [70, 0, 7]), ("text", ["70.0", "0.0"])),
    "text and pandas' text": (("text", ["70", "8", "7"]), ("text", ["70.0", "8.0"])),
    "an integer and a float": (("int", [70, 8, 7]), ("double", [70.0, 8.0])),
    "padded text and a decimal": (("text", ["070", "008", "007"]), ("decimal", [70, 8])),
    "a UUID and its hex digits": (("uuid", UUIDS), ("text", HEX)),
    "a UUID and its text in capitals": (("text", [f"{{{uuid.upper()}}}" for uuid in UUIDS]), ("uuid", UUIDS)),
    "a UUID as text, with and without dashes": (("text", UUIDS), ("text", HEX)),
    "two UUIDs": (("uuid", UUIDS), ("uuid", UUIDS)),
    "text that differs in case": (("text", ["aB", "Ab", "ab"]), ("text", ["aB", "Ab"])),
    "text that differs in zeros": (("text", ["7", "07", "007"]), ("text", ["7", "07"])),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ids_match_across_types_and_spellings(anywhere, spelling):
    project = labeled(anywhere, *SPELLINGS[spelling], indexed=["id"])
    assert counts(project.window()) == {"tp": 1, "fp": 1, "unlabeled": 1}


@pytest.mark.parametrize("spelling", ["text that differs in case", "an integer and pandas' text"])
@pytest.mark.parametrize("engine", ["sqlite", "mariadb"])
def test_ids_match_without_an_index(project_on, engine, spelling):
    assert counts(labeled(project_on(engine), *SPELLINGS[spelling]).window()) == {"tp": 1, "fp": 1, "unlabeled": 1}


@pytest.mark.parametrize(
    ("engine", "ours", "theirs"),
    [
        ("postgresql", ("uuid", f"'{UUIDS[0]}'"), ("bytea", f"decode('{HEX[0]}', 'hex')")),
        ("mariadb", ("binary(16)", f"x'{HEX[0]}'"), ("char(36)", f"'{UUIDS[0]}'")),
        ("mariadb", ("binary(16)", f"x'{HEX[0]}'"), ("binary(16)", f"x'{HEX[0]}'")),
        ("sqlite", ("blob", f"x'{HEX[0]}'"), ("text", f"'{UUIDS[0]}'")),
        ("mariadb", ("varchar(9) COLLATE utf8mb4_general_ci", "'x'"), ("varchar(9) COLLATE utf8mb4_unicode_ci", "'x'")),
    ],
)
def test_packed_uuids_and_unlike_collations(project_on, engine, ours, theirs):
    project = project_on(engine)
    project.source.execute(
        f"CREATE TABLE p (id {ours[0]}, predicted_at timestamp, score real)",
        f"CREATE TABLE l (id {theirs[0]}, label int, labeled_at timestamp)",
        f"INSERT INTO p VALUES ({ours[1]}, '2026-03-01 10:00', 0.9)",
        f"INSERT INTO l VALUES ({theirs[1]}, 1, '2026-03-01 11:00')",
    )
    assert counts(project.configure(labels={"table": "l"}).window()) == {"tp": 1}


@pytest.mark.parametrize("theirs", [("double", [1.7e18, 1.7e18]), ("text", ["1.7e+18", "1.7e+18"])])
def test_ids_that_have_lost_digits_are_refused(project, theirs):
    message = labeled(project, ("int", LONG), theirs).refusal()
    assert "labels.columns.id: id holds floating-point numbers such as 1.7e+18" in message


def test_a_spelling_that_begins_after_many_rows_is_noticed(project):
    labeled(project, ("text", list(map(str, range(1, 601)))), ("text", ["1", "2"]))
    project.source.insert("l", [{"id": str(n) + ".0" * (n > 300), "label": 1} for n in range(3, 601)])
    assert counts(project.window()) == {"tp": 599, "fp": 1}
