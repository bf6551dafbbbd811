"""The columns that remain once the model and its labels are known: filters, segments, amounts and weights."""

from monitor.discovery import association, meanings, names
from monitor.discovery.draft import EVERY_ROW, Draft, Question, Setting
from monitor.discovery.profile import Profile
from monitor.discovery.sample import Sample
from monitor.discovery.tables import Study

_MOST_SEGMENTS = 4
_MOST_SEGMENT_VALUES = 50
_LIVE = names.Hint(r"prod(uction)? live champion primary active")


def settle_scope(draft: Draft, sample: Sample, *, key: tuple[str, ...]) -> bool:
    """Asks which rows are the deployed model's, if others' are among them. True if that is why ids repeat."""
    for column in sample:
        if not column.is_category or len(column.values) < 2:
            continue
        splits_ids = bool(key) and _tells_repeats_apart(sample, key, column)
        if live := _live_values(column):
            filters = [sample.holds_one_of(column.name, live)]
        elif _names_models(column) or (splits_ids and (names.VERSION.fits(column.name) or _is_few_words(column))):
            filters = [sample.holds_one_of(column.name, [value]) for value in column.values[:8]]
        else:
            continue
        text = f"{column.name} has {', '.join(column.values[:8])}. Which rows are the deployed model's?"
        question = Question(
            path=("where",), text=f"{text} `{EVERY_ROW}` takes them all.", read=str, candidates=(*filters, EVERY_ROW)
        )
        return draft.settle(question) != EVERY_ROW and splits_ids
    return False


def settle_extras(draft: Draft, study: Study, *, is_binary: bool) -> None:
    used = {
        entry.value for entry in draft.entries.values() if isinstance(entry, Setting) and "columns" in entry.path[:1]
    }
    used |= {
        str(truth.column)
        for truth in study.truths
        if truth.is_own and (truth.standing or truth.evidence.strength > 0.25)
    }
    free = [one for one in study.sample if one.name not in used and one not in study.outputs.decisions]
    if segments := _segments(free, study):
        draft.set(("segments",), segments, "Results are broken down by each of these.")
    amounts = [one.name for one in free if names.AMOUNT.fits(one.name) and one.is_number and one.is_complete]
    if len(amounts) == 1 and is_binary:
        draft.set(("columns", "amount"), amounts[0], "Adds metrics by amount, and changes no count.")
    if weights := tuple(one.name for one in free if names.SAMPLE_WEIGHT.fits(one.name) and one.is_number):
        text = "Does a labeled row stand for this many rows, as in a sampled audit? If not, remove this key."
        draft.settle(Question(path=("columns", "weight"), text=text, candidates=weights))


def _live_values(column: Profile) -> list[str]:
    """If it tells live rows from those of tests and shadows."""
    if names.NOT_LIVE.fits(column.name) and names.snake(column.name).startswith("is_"):
        return list(meanings.of_decisions(column.values).negative)
    live = [value for value in column.values if _LIVE.fits(value) or not names.NOT_LIVE.fits(value)]
    is_about_models = names.ENVIRONMENT.fits(column.name) or names.VERSION.fits(column.name)
    return live if is_about_models and len(live) < len(column.values) else []


def _is_few_words(column: Profile) -> bool:
    return len(column.values) <= 8 and not column.is_number


def _names_models(column: Profile) -> bool:
    """As `fraud` and `churn` do, and `fraud_v1` and `fraud_v2` don't."""
    stems = {"".join(filter(str.isalpha, value)) for value in column.values}
    return names.snake(column.name) in ("model", "model_name", "model_id", "model_key") and len(stems) > 1


def _tells_repeats_apart(sample: Sample, key: tuple[str, ...], column: Profile) -> bool:
    repeats = sample.key(key).duplicated().sum()
    return bool(repeats > len(sample) / 10 and sample.key((*key, column.name)).duplicated().sum() < repeats / 10)


def _segments(free: list[Profile], study: Study) -> list[str]:
    def is_useful(column: Profile) -> bool:
        if names.VERSION.fits(column.name):  # One value today is two after the next deployment.
            return column.is_category
        if not (column.is_category and 2 <= len(column.values) <= _MOST_SEGMENT_VALUES):
            return False
        if column.filled < 0.9 * len(column.raw) or names.THRESHOLD.fits(column.name) or column.is_nested:
            return False
        if any(hint.fits(column.name) for hint in (names.MAYBE_TRUE, names.SURELY_TRUE, names.AGREEMENT, names.SCORE)):
            return False
        restates_score = any(
            association.with_words(score.numbers, column.words).is_nearly_a_cut for score in study.outputs.likely_scores
        )
        return not restates_score and (not column.is_number or names.USUAL_SEGMENT.fits(column.name))

    def order(column: Profile) -> tuple[bool, bool]:
        return not names.VERSION.fits(column.name), not names.USUAL_SEGMENT.fits(column.name)

    return [column.name for column in sorted(filter(is_useful, free), key=order)[:_MOST_SEGMENTS]]
