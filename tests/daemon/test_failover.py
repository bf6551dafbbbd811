import signal
import time
from collections import Counter

import pytest

from tests.support.processes import wait_for
from tests.support.project import Source


def owned(daemon):
    return {sample.labels["model"] for sample in daemon.samples("classifier_precision")}


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "paused"])
def test_replicas_share_the_models_and_take_over(rig, postgresql, blow):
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
