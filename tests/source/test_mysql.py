"""MariaDB and MySQL as they are really set up. These tests have a server of their own, whose settings they change."""

import os

import pytest
import sqlalchemy as sa

from tests.source.test_ids import SPELLINGS, labeled
from tests.support import servers
from tests.support.project import Project, ago, counts

only_mariadb = pytest.mark.skipif("MYSQLD" in os.environ, reason="MySQL has no such thing")


@pytest.fixture(scope="module")
def server():
    with servers.MariaDB(tls=True) as running:
        yield running


@pytest.fixture
def project(server, tmp_path):
    return Project(tmp_path, server.new_database())


@pytest.fixture
def server_wide(server):
    changed = []

    def change(name, value):
        changed.append(name)
        server.execute(f"SET GLOBAL {name} = {value}")

    yield change
    for name in changed:
        server.execute(f"SET GLOBAL {name} = DEFAULT")


@only_mariadb
def test_a_batch_of_corrections_in_a_second_table_is_not_lost_in_a_hash_join(project):
    project.source.execute(
        "CREATE TABLE p (id bigint, predicted_at datetime(6), score double, KEY (id), KEY (predicted_at))",
        "CREATE TABLE l (id bigint, label int, labeled_at datetime(6), KEY (id), KEY (labeled_at))",
        "INSERT INTO p SELECT seq, '2026-03-01 11:00' - INTERVAL seq * 30 SECOND, 0.9 FROM seq_1_to_20000",
        "INSERT INTO l SELECT 1 + mod(seq * 7919, 20000), 1, '2026-03-01 11:30' - INTERVAL mod(seq, 1000) SECOND"
        " FROM seq_1_to_51000",
        "ANALYZE TABLE p, l",
    )
    assert counts(project.configure(labels={"table": "l"}).window()) == {"tp": 2760}
    project.source.execute(
        "INSERT INTO l SELECT seq, 0, '2026-03-01 12:00:30' FROM seq_1_to_9000", "ANALYZE TABLE p, l"
    )
    assert counts(project.window(minutes=1)) == {"fp": 2758}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sql_select_limit", 1),
        ("sql_mode", "'ONLY_FULL_GROUP_BY,HIGH_NOT_PRECEDENCE,PAD_CHAR_TO_FULL_LENGTH,TRADITIONAL'"),
        ("sql_mode", "'ANSI,NO_BACKSLASH_ESCAPES'"),
        ("div_precision_increment", 0),
        pytest.param("sql_mode", "'ORACLE,EMPTY_STRING_IS_NULL'", marks=only_mariadb),
        pytest.param("default_regex_flags", "'EXTENDED,UNGREEDY'", marks=only_mariadb),
    ],
)
def test_the_servers_settings_change_no_count(project, server_wide, name, value):
    labeled(project, *SPELLINGS["an integer and pandas' text"])
    query = "SELECT id, CAST(predicted_at AS char) AS predicted_at, score, id AS shop FROM p"
    project.configure(labels={"table": "l"}, table=None, query=query, segments=["shop"])
    server_wide(name, value)
    window = project.window()
    assert (counts(window), len(window["segments"]["shop"])) == ({"tp": 1, "fp": 1, "unlabeled": 1}, 3)


def test_long_segment_values_are_not_merged_by_a_short_sort_key(project, server_wide):
    project.source.execute("CREATE TABLE p (predicted_at datetime, score double, label int, url text)")
    values = ", ".join(f"('2026-03-01 10:00', 0.9, 1, '{'x' * 150}{page % 2}')" for page in range(4))
    project.source.execute(f"INSERT INTO p VALUES {values}")
    server_wide("max_sort_length", 64)
    assert [one["tp"] for one in project.configure(segments=["url"]).window()["segments"]["url"].values()] == [2, 2]


def test_the_users_own_sql_is_read_in_the_servers_mode(project, server_wide):
    project.source.create().add(2, 0.9, 1).add(1, 0.1, 1)
    server_wide("sql_mode", "'ANSI'")
    assert counts(project.configure(where="\"score\" || '' = '0.9'").window()) == {"tp": 2}


def test_rows_that_are_not_committed_are_not_counted(project, server_wide):
    project.source.create().add(1, 0.9, 1)
    server_wide("transaction_isolation" if "MYSQLD" in os.environ else "tx_isolation", "'READ-UNCOMMITTED'")
    with project.source.engine.connect() as other:
        other.exec_driver_sql("UPDATE p SET label = 0")
        assert counts(project.configure().window()) == {"tp": 1}


def test_days_that_do_not_exist_are_reported_as_unreadable(project):
    project.source.create(indexed=["predicted_at"]).add(1, 0.9, 1).execute(
        "SET sql_mode = 'ALLOW_INVALID_DATES'",
        "INSERT INTO p VALUES (2, '2026-03-00 10:00', 0.9, 0, NULL), (3, '2026-02-30', 0.9, 0, NULL),"
        " (4, '0000-00-00', 0.9, 0, NULL), (5, '2026-03-01', 0.9, 1, '2026-04-00'),"
        " (6, '2026-03-01', 0.9, NULL, '0000-00-00')",
    )
    status = project.configure().cycle()
    assert counts(status["windows"]["24h"]) == {"tp": 2, "unlabeled": 1}
    assert status["unreadable_times"] == {"predicted_at": 3, "labeled_at": 1}


def test_bits_are_read_as_numbers(project):
    project.source.execute(
        "CREATE TABLE p (predicted_at datetime DEFAULT '2026-03-01 10:00', score double DEFAULT 0.9, label bit(8))",
        "INSERT INTO p (label) VALUES (1), (0), (2), (255), (NULL)",
    )
    window = project.configure(segments=["label"]).window()
    assert counts(window) == {"tp": 1, "fp": 1, "invalid": 2, "unlabeled": 1}
    assert set(window["segments"]["label"]) == {"0", "1", "2", "255", "(null)"}


def test_grants_on_columns_are_enough(project, server):
    project.source.create().add(2, 0.9, 1, ago(hours=3))
    url = sa.make_url(project.source.url)
    server.execute("CREATE USER narrow@'127.0.0.1'")
    server.execute(f"GRANT SELECT (predicted_at, score, label) ON {url.database}.p TO narrow@'127.0.0.1'")
    assert counts(project.configure(source=str(url.set(username="narrow"))).window()) == {"tp": 2}


@pytest.mark.parametrize(
    "options", ["ssl-mode=REQUIRED", "ssl=true", "sslMode=verify_identity&ssl-ca={ca}", "ssl_ca={ca}"]
)
def test_tls_options_as_hosting_services_print_them(project, server, options):
    project.source.create().add(2, 0.9, 1)
    url = sa.make_url(project.source.url)
    server.execute("CREATE USER IF NOT EXISTS careful@'127.0.0.1' REQUIRE SSL")
    server.execute(f"GRANT SELECT ON {url.database}.* TO careful@'127.0.0.1'")
    source = f"{url.set(username='careful')}?"
    assert counts(project.configure(source=source + options.format(ca=server.folder / "cert.pem")).window()) == {
        "tp": 2
    }
    assert "Access denied" in project.configure(source=f"{source}ssl-mode=DISABLED").refusal(exit_status=1)
    assert "certificate" in project.configure(source=f"{source}ssl-mode=VERIFY_CA").refusal(exit_status=1)


@only_mariadb
def test_required_tls_is_not_given_up(project_on):
    project = project_on("mariadb")
    assert "SSL is required" in project.configure(source=f"{project.source.url}?ssl=true").refusal(exit_status=1)


@pytest.mark.parametrize(("options", "said"), [("ssl-mode=requird", "'REQUIRED'"), ("pool=5", "no option 'pool'")])
def test_an_unknown_option_is_named(project, options, said):
    assert said in project.configure(source=f"{project.source.url}?{options}").refusal()
