"""How a source of labels is read: its columns, and which of several labels counts."""

from monitor.config.document import KeyPath
from monitor.discovery import names
from monitor.discovery.draft import Draft, Question, Setting
from monitor.discovery.label_filters import event_condition, filter_events, filter_verdicts
from monitor.discovery.rendering import quoted
from monitor.discovery.truth import Truth
from monitor.source.files import names_files


def describe_source(draft: Draft, truth: Truth, place: KeyPath) -> None:
    if truth.time:
        draft.set((*place, "columns", "labeled_at"), truth.time.name)
    if truth.column:
        draft.set((*place, "columns", "label"), truth.column, _why_label(truth))
    if truth.is_own:
        _blank_open_labels(draft, truth)
        return
    join = truth.join
    draft.set(("columns", "id"), one_or_more(join.our_key))
    draft.set((*place, "table"), truth.table)
    matched = f"{join.matched:.0%} of its rows match a prediction."
    is_exact = join.ours.is_whole and join.theirs.is_whole
    draft.set((*place, "columns", "id"), one_or_more(join.their_key), matched if is_exact else "Matched in a sample.")
    if truth.column:
        filter_verdicts(draft, truth, place)
    else:
        draft.set((*place, "value"), "positive", f"Each row is an event. {_why_label(truth)}")
        filter_events(draft, truth, place)


def in_one_line(truth: Truth) -> str:
    """A second table as a value for `labels`."""
    table, (first, *more) = truth.join.theirs, map(quoted, truth.join.their_key)
    columns = [f"id: [{', '.join([first, *more])}]" if more else f"id: {first}"]
    columns += [f"label: {quoted(truth.column)}"] if truth.column else []
    columns += [f"labeled_at: {quoted(truth.time.name)}"] if truth.time else []
    keys = [f"table: {quoted(table.table)}", *([] if truth.column else ["value: positive"])]
    keys += [f"where: {quoted(condition)}"] if (condition := event_condition(truth)) else []
    return f"{{{', '.join(keys)}, columns: {{{', '.join(columns)}}}}}"


def settle_pick(draft: Draft, truth: Truth, place: KeyPath) -> None:
    if truth.is_own or not truth.column or not (share := truth.disputed_share):
        return
    fact = f"{share:.1%} of the labeled predictions have labels that disagree."
    has_reviewers = any(names.REVIEWER.fits(column.name) for column in truth.join.theirs)
    if truth.time and not has_reviewers and not truth.has_several_each:
        draft.set(
            (*place, "pick"), "latest", f"{fact} They are taken for corrections; `majority` takes them for votes."
        )
        return
    picks = ("majority", "latest", "any_positive") if len(truth.values) <= 3 else ("majority", "latest")
    draft.settle(Question(path=(*place, "pick"), text=f"{fact} Which one counts?", candidates=picks))


def one_or_more(columns: tuple[str, ...]) -> str | tuple[str, ...]:
    return columns[0] if len(columns) == 1 else columns


def _why_label(truth: Truth) -> str:
    if truth.evidence.is_real:
        return "The model's output goes with it."
    if truth.evidence.is_absent:
        return "By its name alone: the model's output says nothing about it."
    return "By its name alone: there are too few labels to check it."


def _blank_open_labels(draft: Draft, truth: Truth) -> None:
    """Beside the predictions, a filter would drop their rows too."""
    if not (waiting := truth.open_values):
        return
    sample, column, listed = truth.join.ours, str(truth.column), " or ".join(waiting)
    if names_files(sample.table) or not isinstance(draft.entries[("table",)], Setting):
        draft.notes.append(f"Rows whose {column} is {listed} count as invalid. A `query` can make them NULL.")
        return
    known = f"CASE WHEN {sample.holds_one_of(column, waiting)} THEN NULL ELSE {sample.quoted(column)} END"
    table = sample.relation.database.table_as_sql(sample.relation.table())
    del draft.entries[("table",)]
    draft.set(("query",), f"SELECT p.*, {known} AS known_label FROM {table} p", f"{listed} is no label yet.")
    draft.set(("columns", "label"), "known_label", _why_label(truth))
