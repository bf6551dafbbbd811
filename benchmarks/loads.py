"""Simulated prediction tables, made inside each engine, and the traffic that one cycle sees."""

import random
from dataclasses import dataclass
from datetime import timedelta

from tests.support.project import NOW

CLASSES = ("a", "b", "c", "d", "e")
_WEEK = 7
BUSINESS = {
    # Chargebacks on 1% of the rows outrank the reviews.
    "two-tables": {"labels": [{"table": "c", "value": "positive"}, {"table": "l"}]},
    # Each customer is scored four times.
    "within": {"labels": {"table": "l", "within": "1d"}},
    # One row in twenty is a retry of the one before.
    "repeats": {"repeats": "first"},
}


@dataclass(frozen=True)
class Load:
    engine: str = "postgresql"
    rows: int = 10_000_000
    days: int = 30
    second_table: bool = False
    business: str = ""
    """With a second table: a key of BUSINESS."""
    updated: bool = False
    """Each label was written by an UPDATE, up to a week after its row. That scatters the rows over the disk."""
    indexed: bool = True
    multiclass: bool = False
    segment_values: int = 8
    only_measure: bool = False
    collapsing: bool = False
    """Every new label is positive, so recall falls all the time, and curves must be read again and again."""
    uuids: bool = False
    per_cycle: int = 250
    """New predictions, and as many new labels."""

    @property
    def windows(self):
        return ["1h", "24h", f"{self.days}d"]

    @property
    def model(self):
        model = {"windows": self.windows, "segments": ["shop"], "floors": {"precision": 0.3, "recall": 0.3}}
        if self.only_measure:
            model |= {"signals": False, "estimates": False}
        if self.multiclass:
            model |= {
                "threshold": None,
                "classes": list(CLASSES),
                "columns": {"decision": "guess"},
                "floors": {"f1_macro": 0.3},
            }
        return model | ({"labels": {"table": "l"}} if self.second_table else {}) | BUSINESS.get(self.business, {})

    def id_of(self, number):
        """The id of the table's nth row, as SQL."""
        ids = {"within": f"{number} % {self.rows // 4}", "repeats": f"{number} - ({number} % 20 = 0)::int"}
        return f"md5({number}::text)::uuid" if self.uuids else ids.get(self.business, str(number))

    def label_of(self, number):
        """The true label of the table's nth row, as SQL."""
        if self.multiclass:
            return f"substr('{''.join(CLASSES)}', CAST(1 + {number} % 5 AS int), 1)"
        return f"CASE WHEN {_is_positive(number)} THEN 1 ELSE 0 END"


def _is_positive(number):
    return f"({number} % 100003) * 7919 % 100003 < 2000"


_SPELLINGS = {
    "postgresql": (
        "random()",
        "floor({})::int",
        "timestamp '{start}' + ({seconds}) * interval '1 s'",
        "generate_series({first}, {last}) AS numbers(n)",
    ),
    "mariadb": (
        "rand()",
        "floor({})",
        "timestamp '{start}' + INTERVAL round(({seconds}) * 1e6) MICROSECOND",
        "(SELECT seq AS n FROM seq_{first}_to_{last}) AS numbers",
    ),
    "sqlite": (
        "(abs(random()) / 9223372036854775807.0)",
        "CAST({} AS int)",
        "datetime('{start}', '+' || CAST({seconds} AS int) || ' seconds')",
        "(WITH RECURSIVE c(n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM c WHERE n < {last}) SELECT n FROM c)",
    ),
}


def _insert(source, load, first, last, start, seconds, labeled):
    """2% positives, precision and recall near 0.6 at 0.5, and 90% of the rows labeled within a minute."""
    uniform, whole, time, numbers = _SPELLINGS[load.engine]
    step, start = seconds / (last - first + 1), f"{start:%Y-%m-%d %H:%M:%S}"
    at, later = (time.format(start=start, seconds=f"(n - {first}) * {step!r}e0 + {delay}") for delay in (0, 45))
    positive, label = _is_positive("n"), load.label_of("n")
    score = f"CASE WHEN {positive} THEN sqrt({uniform}) * 0.8 ELSE {' * '.join([uniform] * 4)} * 0.9 END"
    columns = {"id": load.id_of("n"), "predicted_at": at, "score": score}
    columns["shop"] = (
        f"CAST({whole.format(f'{uniform} * {load.segment_values}')} AS "
        f"{'char' if load.engine == 'mariadb' else 'text'})"
    )
    if load.multiclass:
        columns["guess"] = f"CASE WHEN {uniform} < 0.8 THEN {label} ELSE 'a' END"
    known = f"n % 10 > 0 AND {labeled} = 1"
    rows = numbers.format(first=first, last=last)
    if not load.second_table:
        columns |= {"label": f"CASE WHEN {known} THEN {label} END", "labeled_at": f"CASE WHEN {known} THEN {later} END"}
    source.execute(f"INSERT INTO p ({', '.join(columns)}) SELECT {', '.join(columns.values())} FROM {rows}")
    if load.second_table and labeled:
        source.execute(f"INSERT INTO l SELECT {load.id_of('n')}, {label}, {later} FROM {rows} WHERE {known}")
    if load.business == "two-tables" and labeled:
        source.execute(f"INSERT INTO c SELECT n, {later} FROM {rows} WHERE n % 100 = 7")


def _insert_and_update(source, load, start):
    """Day by day, with a vacuum each night, so that later rows take the room that updates have left."""
    firsts = [1 + load.rows * day // load.days for day in range(load.days + 1)]
    label = f"UPDATE p SET label = {load.label_of('id')}, labeled_at = predicted_at + interval '45 s' WHERE id % 10 > 0"
    for today in range(load.days + _WEEK):
        if today < load.days:
            _insert(source, load, firsts[today], firsts[today + 1] - 1, start + timedelta(days=today), 86400, labeled=0)
        days = range(max(today - _WEEK, 0), min(today, load.days))
        due = [f"id >= {firsts[day]} AND id < {firsts[day + 1]} AND id % {_WEEK} = {today - day - 1}" for day in days]
        source.execute(f"{label} AND ({' OR '.join(due) or 'false'})")
        _outside_a_transaction(source, "VACUUM p")


def _outside_a_transaction(source, statement):
    with source.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(statement)


def analyze(source, table):
    command = {"postgresql": "VACUUM ANALYZE", "mysql": "ANALYZE TABLE", "sqlite": "ANALYZE"}[source.kind]
    _outside_a_transaction(source, f"{command} {table}")


def fill(source, load, until=NOW):
    label = {"label": "text" if load.multiclass else "int", "labeled_at": "time"}
    id_ = {"id": "uuid" if load.uuids else "int"}
    columns = {**id_, "predicted_at": "time", "score": "double", "shop": "text"} | (
        {"guess": "text"} if load.multiclass else {}
    )
    tables = {"p": columns, "l": id_ | label} if load.second_table else {"p": columns | label}
    if load.business == "two-tables":
        tables["c"] = {"id": "int", "labeled_at": "time"}
    for table, its in tables.items():
        source.create(table, its)
    start = until - timedelta(days=load.days)
    if load.updated:
        _insert_and_update(source, load, start)
    else:
        _insert(source, load, 1, load.rows, start, load.days * 86400, labeled=1)
    for table, its in tables.items():
        for column in its.keys() & ({"id", "predicted_at", "labeled_at"} if load.indexed else {"id"}):
            source.execute(f"CREATE INDEX {table}_{column} ON {table} ({column})")
        analyze(source, table)
    source.next_id = load.rows + 1


def traffic(source, load, now):
    """The minute before `now`: new predictions, and as many labels scattered over the whole table.

    The labels go to the tenth of the rows that had none, so each changes a count.
    """
    first, source.next_id = source.next_id, source.next_id + load.per_cycle
    _insert(source, load, first, source.next_id - 1, now - timedelta(minutes=1), 60, labeled=0)
    ids = random.Random(now.timestamp()).sample(range(10, source.next_id, 10), load.per_cycle)
    at = source.literal(now - timedelta(seconds=20), "time")

    def label(number):
        return 1 if load.collapsing else load.label_of(number)

    if load.business == "two-tables":
        charged, ids = ids[: load.per_cycle // 100], ids[load.per_cycle // 100 :]
        source.execute(f"INSERT INTO c VALUES {', '.join(f'({id_}, {at})' for id_ in charged)}")
    if load.second_table:
        source.execute(f"INSERT INTO l VALUES {', '.join(f'({load.id_of(id_)}, {label(id_)}, {at})' for id_ in ids)}")
    else:
        source.execute(
            f"UPDATE p SET label = {label('id')}, labeled_at = {at} WHERE id IN ({', '.join(map(str, ids))})"
        )
