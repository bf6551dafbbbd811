from datetime import UTC, datetime, timedelta

import pytest

from monitor.config.load import load
from monitor.errors import ConfigError

CLEAN = """\
source: sqlite:///données.db
models:
  fraude:
    table: prédictions
    positive: "yes"
    negative: "no"
    threshold:
      - {value: 0.5}
      - {value: 0.7, from: "2026-03-01T00:00:00Z"}
    floors: {precision: 0.8}
"""
MINIMAL = "source: sqlite:///a.db\nmodels:\n  m:\n    table: p\n    threshold: 0.5\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "monitor.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(tmp_path / "monitor.yaml")

    return read


@pytest.fixture
def errors(read, tmp_path):
    def errors(content):
        with pytest.raises(ConfigError) as caught:
            read(content)
        return str(caught.value).replace(f"{tmp_path}/monitor.yaml", "").splitlines()

    return errors


def test_defaults_are_those_of_the_manual(read, tmp_path):
    settings = read(MINIMAL)
    model = settings.models["m"]
    assert (str(settings.listen), settings.retention) == ("127.0.0.1:9750", timedelta(days=400))
    assert (settings.store.database, model.url.database) == (str(tmp_path / "monitor.db"), str(tmp_path / "a.db"))
    assert (model.windows, model.interval, model.counted_minutes) == (("1h", "24h", "7d"), timedelta(minutes=1), 43200)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.8", '"0.8"').replace("0.7", "'.7'"),
        CLEAN.replace('"2026-03-01T00:00:00Z"', "2026-03-01"),
        CLEAN.replace('"2026-03-01T00:00:00Z"', "2026-03-01 01:00:00+01:00"),
        CLEAN.replace('"yes"', "yes").replace('"no"', "[no]"),
        "---\n" + CLEAN + "notify:\n\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, saved):
    assert read(saved).model_dump() == read(CLEAN).model_dump()
    assert read(saved).models["fraude"].threshold[1].from_ == datetime(2026, 3, 1, tzinfo=UTC)


def test_all_errors_come_at_once_with_line_key_and_fix(errors):
    found = errors(
        "source: postgresql://reader:${NO_SUCH_VARIABLE}@db/app\nintervall: "
        "1m\nmodels:\n  m:\n    table: p\n    table: q\n"
        "    treshold: 0.5\n    windows: [24, 90s]\n    floors:\n      recall: 0.6\n      precision: 80\n"
    )
    assert found == [
        ":1: source: the environment variable NO_SUCH_VARIABLE is not set. Export it, or write the value.",
        ":2: intervall: unknown key. Did you mean 'interval'?",
        ":6: models.m.table: this key is also on line 5. Keep one of the two.",
        ":7: models.m.treshold: unknown key. Did you mean 'threshold'?",
        ":8: models.m.windows[0]: '24' is not a duration. Write a number and a unit: 90s, 15m, 24h, 30d or 2w.",
        ":8: models.m.windows[1]: 90s is not a whole number of minutes. Write 5m, 1h or 7d.",
        ":11: models.m.floors.precision: precision lies between 0 and 1. For 80%, write 0.8.",
    ]


@pytest.mark.parametrize(
    ("addition", "words"),
    [
        ("    floors: {precison: 0.8}", "Did you mean 'precision'"),
        ("    floors: {precision: 80%}", "no percent sign"),
        ("    floors: {f2: 0.8}", "`betas`"),
        ("    floors: {fpr: 0.1}", "max: 0.1"),
        ("    floors: [{metric: f1, min: 0.5, window: 2h}]", "not in `windows`"),
        ("    floors: [{metric: f1, min: 0.5, segment: country}]", "not in `segments`"),
        ("    floors: [{metric: f1, min: 0.5, fro: 1h}]", "Did you mean 'for'"),
        ("    floors: [{metric: f1}]", "either `min` or `max`"),
        ("    score: p", "columns: {score: NAME}"),
        ("    positive: fraud", "together"),
        ("    positive: [a, b]\n    negative: B", "'b' names two classes"),
        ("    timezone: Europe/Pari", "Europe/Paris"),
        ("    lookback: 2d", "Write 7d or more"),
        ("    window_by: label\n    assume_negative_after: 1d", "has no time"),
        ("    classes: [a, b]", "columns.decision"),
        ("    query: select 1", "either `table`"),
        ("    segments: [a, b, c]\n    max_segment_values: 5000", "over the limit of 200,000"),
        ("    source: oracle://db/app", "not a database that we have tested"),
        ("store: sqlite:///a.db", "only ever read"),
        ("store: mysql://db/app", "SQLite or PostgreSQL"),
        ("listen: localhost", "host:port"),
        ("windows: [1h]", "under a model"),
        ("notify: [{webhook: example.test/hook}]", "not an HTTP URL"),
        ("notify: [{apprise: 'nothing://x'}]", "Apprise does not accept"),
        ("notify: [{webhook: 'http://a.test', models: [n]}]", "'n' is not a model"),
        ("auth: {user: a}", "auth: none"),
        ("tls: {certificate: a.pem, key: b.pem}", "there is no file"),
        ("\tinterval: 1m", ":6: not valid YAML"),
    ],
)
def test_a_mistake_is_named(errors, addition, words):
    assert words in " ".join(errors(MINIMAL + addition))


def test_there_is_no_default_threshold(errors):
    assert "threshold: missing" in errors(MINIMAL.replace("0.5", ""))[0]


@pytest.mark.parametrize("password", ["p@ss/w:rd", "100%40 #?&=", "é$x"])
def test_any_password_can_come_from_the_environment_or_a_file(read, monkeypatch, tmp_path, password):
    monkeypatch.setenv("DB_PASSWORD", password)
    (tmp_path / "secret").write_text(password + "\n", encoding="utf-8")
    for reference in ("${DB_PASSWORD}", "${file:secret}"):
        url = read(MINIMAL.replace("sqlite:///a.db", f"postgresql://reader:{reference}@db:5/app")).models["m"].url
        assert (url.password, url.host, url.port, url.database) == (password, "db", 5, "app")


def test_a_whole_url_can_come_from_the_environment(read, monkeypatch):
    monkeypatch.setenv("URL", "postgres://reader:p@ss/word@db/app?sslmode=require")
    url = read(MINIMAL.replace("sqlite:///a.db", "${URL}")).models["m"].url
    assert (url.password, url.host, url.query) == ("p@ss/word", "db", {"sslmode": "require"})


def test_models_can_share_keys_through_an_anchor(read):
    content = "x-base: &base {table: p, threshold: 0.5}\nsource: sqlite:///a.db\n"
    content += "models:\n  a: *base\n  b: {<<: *base, threshold: 0.9}"
    assert [(model.table, model.single_threshold) for model in read(content).models.values()] == [
        ("p", 0.5),
        ("p", 0.9),
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("#" * 1_000_001, "1,000,000 bytes"),
        ("a: " + "[" * 100_000, "20 levels"),
        ("a: &a [*a]", "20 levels"),
        ("k0: &k0 [x, x]\n" + "".join(f"k{n}: &k{n} [{f'*k{n - 1}, ' * 9}]\n" for n in range(1, 12)), "100,000 values"),
        ("a: é".encode("cp1252"), "Save the file as UTF-8"),
        ("", "monitor init"),
    ],
    ids=["size", "depth", "cycle", "aliases", "encoding", "empty"],
)
def test_input_past_a_limit_is_refused(errors, content, words):
    assert words in errors(content)[0]
