"""The alerts that need no floor. Each check is a function in CHECKS, which the daemon and the backtest both run."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta

import numpy as np

from monitor.alerting.lifecycle import Description, Finding, Waits
from monitor.alerting.snapshot import Snapshot
from monitor.results.alerts import AlertLabels, AlertName
from monitor.results.status import Verdict
from monitor.scoring.counts import WHOLE_MODEL
from monitor.scoring.notices import MOST_INVALID, invalid_rows, invalid_share

type Check = Callable[[Snapshot], Iterable[Finding]]


def many_invalid_rows(snapshot: Snapshot) -> Iterator[Finding]:
    shares = {name: invalid_share(snapshot.window(name))[..., WHOLE_MODEL] for name in snapshot.model.windows}
    are_many = np.max(list(shares.values()), axis=0) > MOST_INVALID

    def describe() -> Description:
        if not are_many:
            return Description("Few rows are invalid now.")
        worst = max(shares, key=lambda name: float(shares[name]))
        return Description(f"Over {worst}, {invalid_rows(snapshot.window(worst), WHOLE_MODEL)}")

    verdict = np.where(are_many, Verdict.BREACHED, Verdict.MET)
    waits = Waits(met=timedelta(minutes=15))
    yield Finding(AlertName.UNMEASURED, AlertLabels(reason="invalid_rows"), verdict, describe, waits)


def source_is_up(snapshot: Snapshot) -> Iterator[Finding]:
    """`Judge.without_source` is what fires it."""
    yield Finding(
        AlertName.SOURCE_DOWN, AlertLabels(), Verdict.MET, lambda: Description("The source can be read again.")
    )


CHECKS: tuple[Check, ...] = (many_invalid_rows, source_is_up)
