import signal
import time
from collections import Counter

import pytest

from tests.support import servers
from tests.support.network import Relay
from tests.support.processes import free_port, wait_for
from tests.support.project import Source
from tests.support.rig import Rig


def owned(daemon):
    return {sample.labels["model"] for sample in daemon.samples("classifier_precision")}


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "paused"])
def test_replicas_share_the_models_and_take_over(project_on, inbox, postgresql, blow):
    rig = Rig(project_on("postgresql"), inbox)  # A replica that is paused while it reads SQLite would lock the file.
    store = Source(postgresql.new_database())
    project = rig.configure(store=store.url, interval="2s")
    project.path.write_text(project.path.read_text().replace("models:\n", "models:\n  n: {table: p, threshold: 0.5}\n"))
    with project.daemon("one", wait=False) as one, project.daemon("two") as two:
        wait_for(lambda: sorted(map(sorted, (owned(one), owned(two)))) == [["m"], ["n"]])
        assert "a daemon is running" in project.refusal("run", "--once", exit_status=1)
        owner, other = (one, two) if owned(one) == {"m"} else (two, one)
        rig.flip()
        rig.settle(other)

        owner.signal(blow)
        began = time.monotonic()
        wait_for(lambda: owned(other) == {"m", "n"})
        assert time.monotonic() - began < 3 * 2
        rig.flip()
        rig.settle(other)
        if blow == signal.SIGSTOP:
            owner.signal(signal.SIGCONT)
            wait_for(lambda: len(owned(owner)) == len(owned(other)) == 1)
        rig.flip()
        rig.settle(other)
    assert store.execute("SELECT count(*), count(resolved_at) FROM monitor_incidents") == [(2, 1)]
    assert max(Counter(row["evaluated_at"] for row in project.history()).values()) == 1


def test_a_replica_cut_off_from_the_store_revives_no_resolved_alert(rig, postgresql, tmp_path):
    url = postgresql.new_database()
    with (
        Relay(postgresql.port) as relay,
        servers.Alertmanager(tmp_path, f"http://127.0.0.1:{free_port()}") as alertmanager,
    ):
        rig.project.top["notify"].append({"alertmanager": alertmanager.url})
        with rig.configure(store=url.replace(str(postgresql.port), str(relay.port))).daemon("one") as one:
            rig.flip()
            wait_for(alertmanager.alerts)

            def ends_seen():
                """Each resend moves the alert's end on."""
                ends, deadline = set(), time.monotonic() + 4
                while len(ends) < 3 and time.monotonic() < deadline:
                    ends |= {alert["endsAt"] for alert in alertmanager.alerts()}
                    time.sleep(0.1)
                return len(ends)

            relay.cut()
            wait_for(lambda: one.gauge("monitor_store_up") == 0)
            wait_for(lambda: ends_seen() == 3)
            with rig.configure(store=url).daemon("two") as two:
                wait_for(lambda: owned(two))
                rig.flip()
                wait_for(lambda: not alertmanager.alerts())
                assert ends_seen() == 0
                assert one.gauge("classifier_alerts_firing", severity="warning") == 1
