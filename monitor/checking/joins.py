"""What the audit of a source's labels means."""

from collections.abc import Iterator

from monitor.checking.remarks import Remark, note, problem
from monitor.config.model import Model
from monitor.config.relations import Labels
from monitor.source.join_audit import JoinAudit
from monitor.times import format_duration

_FEWEST = 10
_MATERIAL = 0.05
_MOSTLY_MATCHED = 0.9
_BROKEN = 0.5


def of_join(model: Model, settings: Labels | None, audit: JoinAudit) -> Iterator[Remark]:
    """`settings` is None where the label is in the prediction's row."""
    within, wait = settings.within if settings else None, model.assume_negative_after
    if audit.labels >= _FEWEST and 0 < audit.matched < _MOSTLY_MATCHED * audit.labels:
        text = (
            f"Only {audit.matched / audit.labels:.0%} of the labels in {audit.source} have the id of a prediction. If "
            "the rest are about other things, leave them out with `where`. Else check how each table spells its ids."
        )
        yield Remark(text, is_problem=bool(wait) and audit.matched < _BROKEN * audit.labels)
    if not within and _are_many(audit.early, among=audit.matched):
        remedy = "give the labels a `within`" if settings else "keep the outcome of each prediction in its own row"
        yield problem(
            f"{audit.early / audit.matched:.0%} of the labels in {audit.source} are dated before their prediction. If "
            f"they are earlier events, {remedy}. Else check `timezone`, and which time is which."
        )
    if wait and within and within > wait:
        yield problem(
            f"Labels in {audit.source} apply for {format_duration(within)}, but rows are taken for negatives after "
            f"{format_duration(wait)}. Set `assume_negative_after: {format_duration(within)}`."
        )
    if wait and _are_many(audit.late_positives, among=audit.positives):
        yield problem(
            f"{audit.late_positives / audit.positives:.0%} of the positives in {audit.source} came after "
            f"`assume_negative_after`, so windows lack them. Raise it, or give the labels "
            f"`within: {format_duration(wait)}`."
        )
    has_chosen = settings is None or "pick" in settings.model_fields_set or within
    if not has_chosen and _are_many(audit.ids_in_dispute, among=audit.ids_with_several):
        yield note(
            f"In {audit.source}, {audit.ids_in_dispute:,} ids have labels that disagree, and the latest counts. That "
            "suits corrections. For several reviewers, set `pick: majority` or `any_positive`."
        )


def _are_many(count: int, *, among: int) -> bool:
    return count >= _FEWEST and count >= _MATERIAL * among
