"""What a model's cycles keep in the store between them, besides buckets, curves and the status.

These types are part of the store's format. A new field needs a default, and any other change a migration.
"""

import uuid
from datetime import datetime

from msgspec import Struct, convert, field, to_builtins

from monitor.counting.analyses import AnalysisTimes
from monitor.counting.model_counts import SavedCounts
from monitor.diagnosing.diagnose import ThresholdEdit
from monitor.notify.messages import Told
from monitor.results.documents import Json


class Landmark(Struct, frozen=True):
    """The first evaluation of an hour or of a threshold. Thinning leaves only these in history."""

    hour: int
    threshold: float | None
    at: datetime


def _never_told() -> Told:
    """The key is random, so that no two deployments share one."""
    return Told(incident=f"classifier-monitor-{uuid.uuid4().hex[:16]}")


class SavedState(Struct, frozen=True, kw_only=True):
    cycle_at: datetime | None = None
    failures: int = 0
    """Cycles in a row that could not read the source."""
    landmark: Landmark | None = None
    told: Told = field(default_factory=_never_told)
    fingerprint: str | None = None
    threshold: float | None = None
    """If it was one number for all rows, so that a change of it can be told from others."""
    threshold_edit: ThresholdEdit | None = None
    refill_due: bool = False
    """Whether history's restated hours came from counts that have been rebuilt since."""
    counts: SavedCounts | None = None
    analyses: AnalysisTimes = AnalysisTimes()

    @classmethod
    def from_json(cls, document: Json) -> SavedState:
        return convert(document, cls, str_keys=True)

    def to_json(self) -> Json:
        document: Json = to_builtins(self, str_keys=True)
        return document
