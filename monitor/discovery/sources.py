"""Which of the possible truths are the labels."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from monitor.discovery import meanings, names
from monitor.discovery.draft import Draft, Question
from monitor.discovery.joins import Join, Kinship
from monitor.discovery.labels import in_one_line
from monitor.discovery.outputs import is_confidence
from monitor.discovery.sample import Sample
from monitor.discovery.tables import Study
from monitor.discovery.truth import Standing, Truth

_MOST_OFFERED = 8
_TELLING = 0.2  # An AUC of 0.7.


def choose_truths(draft: Draft, study: Study) -> list[Truth]:
    """In order of authority. None if it is an open question."""
    ranked = sorted(study.truths, key=lambda one: (bool(one.doubt), -one.standing, -one.evidence.strength))
    chosen = sorted(_without_outranked([truth for truth in ranked if not truth.doubt], study), key=_authority)
    used = {study.sample.table, *(truth.table for truth in chosen)}
    unused = [truth for truth in ranked if truth.table not in used and not truth.copies_the_model]
    if not chosen or not _go_together(chosen) or any(_may_be_missed(truth, chosen) for truth in unused):
        chosen = _ask(draft, ranked[:_MOST_OFFERED])
    else:
        for truth in {truth.table: truth for truth in reversed(unused)}.values():
            draft.notes.append(f"Not used as labels: {truth.name}. {_capital(truth.doubt or 'others are surer')}.")
    draft.notes += [_unjoined(study.sample, table) for table in study.unjoined[:_MOST_OFFERED]]
    return chosen


def _may_be_missed(truth: Truth, chosen: list[Truth]) -> bool:
    """Whether it is too like a further source of labels to leave out unasked."""
    has_same_id = chosen[0].is_own or truth.join.our_key == chosen[0].join.our_key
    if not has_same_id or truth.join.kinship is not Kinship.NAMED or truth.join.repeated > 0.2:
        return False
    if truth.standing:
        return not chosen[0].is_own or not truth.evidence.is_absent
    return not truth.column and truth.evidence.strength > _TELLING and all(one.column for one in chosen)


def _without_outranked(credible: list[Truth], study: Study) -> list[Truth]:
    def is_outranked(truth: Truth, by: Truth) -> bool:
        if truth.table == by.table and by.standing > truth.standing and by.values:
            return by.evidence.is_real or not truth.evidence.is_real
        if truth.table == by.table and by.evidence.is_real and len(truth.values) == 1:
            return truth.standing is not Standing.SURE
        return truth.is_own and not by.is_own and (not truth.values or _is_the_prediction(truth, by, study))

    return [one for one in credible if not any(is_outranked(one, by) for by in credible if by is not one)]


def _is_the_prediction(own: Truth, other: Truth, study: Study) -> bool:
    """As where a model logs a `label` and its `confidence`."""
    column, scores = study.sample[str(own.column)], study.outputs.likely_scores
    if own.standing is Standing.SURE or not column.is_complete or study.outputs.decisions:
        return False
    return any(is_confidence(score, column) for score in scores) or (len(column.values) > 2 and bool(other.column))


def _authority(truth: Truth) -> tuple[bool, float]:
    """What happened outranks what someone thought, and a later opinion an earlier one."""
    known = truth.delays[np.isfinite(truth.delays)]
    return bool(truth.column), -float(np.median(known)) if len(known) else 0


def _go_together(chosen: list[Truth]) -> bool:
    """A table of events and one of verdicts do. Two of a kind may be about different things."""
    return all(
        not (one.is_own or other.is_own)
        and one.table != other.table
        and bool(one.column) != bool(other.column)
        and one.join.our_key == other.join.our_key
        and all(truth.column or truth.evidence.is_real for truth in (one, other))
        for one, other in combinations(chosen, 2)
    )


def _ask(draft: Draft, offered: list[Truth]) -> list[Truth]:
    by_text = {_described(truth): truth for truth in offered}
    are_own = all(truth.is_own for truth in offered)
    if not offered:
        text = "Nothing here looks like the true labels. Name their column here, or their table under `labels`."
    elif are_own:
        text = "Which column holds what really happened?"
    else:
        text = (
            "Where are the true labels? Give one source, or several in order of authority. On a terminal, init asks "
            "this and fills in the rest. A column of the predictions goes in `columns.label`."
        )
    path = ("columns", "label") if are_own else ("labels",)
    question = Question(path=path, text=text, candidates=tuple(by_text), several=not are_own)
    chosen = [by_text[answer] for answer in draft.choose(question)]
    if key := next((truth.join.our_key for truth in chosen if not truth.is_own), None):
        chosen = [_by_id(truth, key) if truth.is_own else truth for truth in chosen]
    if len({truth.join.our_key for truth in chosen}) > 1:
        draft.leave_blank(question)
        draft.notes.append("The label sources that you chose go by different ids. Join them in a `query` or a view.")
        return []
    return chosen


def _by_id(own: Truth, key: tuple[str, ...]) -> Truth:
    """Beside other sources, the predictions' table has to be one too."""
    return replace(own, join=Join(own.join.ours, own.join.ours, key, key))


def _described(truth: Truth) -> str:
    read = meanings.of_labels(truth.values)
    values = ", ".join([*read.positive, *read.negative, *read.unknown][:5])
    facts = [f"holds {values}"] if values else []
    facts += [f"AUC {0.5 + truth.evidence.strength:.2f}"] if truth.evidence.inside else []
    facts += [truth.doubt] if truth.doubt else []
    if truth.is_own:
        return f"{truth.name}  # {'; '.join(facts)}" if facts else truth.name
    needs = f"with the model's `columns.id` set to {', '.join(truth.join.our_key)}"
    return f"{in_one_line(truth)}  # {'; '.join([needs, *facts])}"


def _unjoined(sample: Sample, table: Sample) -> str:
    def examples(of: Sample) -> str:
        ids = [column for column in of if column.is_key and names.ID.fits(column.name)]
        return ", ".join(f"{column.name} = {column.raw[~column.is_blank].iloc[0]!r}" for column in ids[:3]) or "no id"

    if not len(table):
        return f"Not used as labels: {table.table}. It has no rows."
    return (
        f"Not used as labels: {table.table}. No join gave labels from it: it has {examples(table)}, and "
        f"{sample.table} has {examples(sample)}. If it holds some, give it a `query` under `labels`."
    )


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
