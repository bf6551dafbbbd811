"""What tells a binary model's flagged rows from the others: a logged decision, or a score and a threshold."""

import numpy as np

from monitor.discovery import names
from monitor.discovery.decisions import Flags, flagged_values, logged_decisions, settle_decision
from monitor.discovery.draft import EVERY_ROW, Draft, Question
from monitor.discovery.outputs import following, is_confidence, is_named_decision
from monitor.discovery.polarity import Polarity
from monitor.discovery.profile import Profile
from monitor.discovery.sample import Sample
from monitor.discovery.scores import Pointer, choose_score, settle_direction
from monitor.discovery.tables import Study

_FOLLOWS = 0.4  # An AUC of 0.9.


def settle_flags(draft: Draft, study: Study, labels: list[Polarity], *, threshold: float | None) -> Flags | None:
    """None where that is left open, or differs from row to row."""
    logged = logged_decisions(study, labels)
    decision = logged[0] if logged else None
    pointer = Pointer(labels, decision, flagged_values(decision, labels) if decision else ())
    score = choose_score(draft, study, pointer, threshold=threshold)
    is_a_confidence = _settle_confidence(draft, score, decision) if score else False
    is_low = bool(score and not is_a_confidence and settle_direction(draft, score, pointer))

    if decision and (is_a_confidence or ("columns", "score") not in draft.entries):
        if threshold is not None:
            draft.notes.append("--threshold is not used, since no score says which class was predicted.")
        return settle_decision(draft, logged, labels)
    if decision and threshold is None and (not score or _is_decided_by(decision, score)):
        return settle_decision(draft, logged, labels)
    if score:
        _settle_stand_ins(draft, study.sample, score)
    if threshold is None:
        threshold = _settle_threshold(draft, study, decision)
    else:
        draft.set(("threshold",), f"{threshold!r}".removesuffix(".0"), "The deployed one.")
        draft.notes += [f"--threshold is used in place of the column {name}." for name in _threshold_columns(study)]
    if threshold is None or not score:
        return None
    flags = Flags(column=score.name, threshold=threshold, low_is_positive=is_low)
    _check_threshold(draft, study.sample, flags, pointer)
    return flags


def _settle_confidence(draft: Draft, score: Profile, decision: Profile | None) -> bool:
    """Whether the score is that of whichever class was predicted."""
    if decision and len(decision.values) == 2 and is_confidence(score, decision):
        draft.set(("scores",), "confidence", f"{score.name} is high for both values of {decision.name}.")
        return True
    if not decision and names.CONFIDENCE.fits(score.name) and np.nanmin(score.numbers) >= 0.5 and score.is_probability:
        text = (
            f"{score.name} is never under 0.5, like the confidence in a predicted class. Which column has that class? "
            "Set `scores: confidence` too. If it is the positive class's score, remove this key."
        )
        draft.leave_blank(Question(path=("columns", "decision"), text=text))
    return False


def _settle_stand_ins(draft: Draft, sample: Sample, score: Profile) -> None:
    """A -1 among probabilities is a failed call, which a threshold would take for a decision."""
    odd = score.numbers[(score.numbers < 0) | (score.numbers > 1)]
    if np.unique(odd).size != 1 or not ((score.numbers > 0) & (score.numbers < 1)).sum() > len(odd):
        return
    fact = f"{score.name} is a probability, but {odd[0]:g} in {len(odd):,} sampled rows."
    if ("where",) in draft.entries:
        draft.notes.append(f"{fact} If those have no score, leave them out with `where`.")
        return
    candidates = (f"{sample.quoted(score.name)} <> {odd[0]:g}", EVERY_ROW)
    draft.settle(Question(path=("where",), text=f"{fact} Which rows count?", candidates=candidates, read=str))


def _is_decided_by(decision: Profile, score: Profile) -> bool:
    """Rules may overrule a column that is named as a decision. Any other could be the truth of a very good model."""
    found = following(decision, score)
    return found.is_a_cut or (is_named_decision(decision) and found.strength > _FOLLOWS)


def _threshold_columns(study: Study) -> list[str]:
    return [column.name for column in study.sample if names.THRESHOLD.fits(column.name) and column.is_number]


def _settle_threshold(draft: Draft, study: Study, decision: Profile | None) -> float | None:
    columns = _threshold_columns(study)
    if len(columns) == 1:
        draft.set(("columns", "threshold"), columns[0], "Each row has its own.")
        return None
    if columns:
        text = "Which column has the threshold from which a row counts as flagged?"
        draft.settle(Question(path=("columns", "threshold"), text=text, candidates=tuple(columns)))
        return None
    text = "What is the deployed threshold? There is no default."
    if decision:
        text += f" If {decision.name} is the model's decision, name it in `columns.decision` instead."
    answer = draft.settle(Question(path=("threshold",), text=text, read=_finite_number))
    return None if answer is None else float(answer)


def _finite_number(text: str) -> float:
    try:
        if np.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a number. Write it as 0.7.")


def _check_threshold(draft: Draft, sample: Sample, flags: Flags, pointer: Pointer) -> None:
    (is_flagged,), scores = flags.groups(sample).values(), sample[flags.column].numbers
    if len(sample[flags.column].values) > 10 and not 0 < is_flagged.mean() < 0.9:
        span = f"{np.nanmin(scores):.3g} to {np.nanmax(scores):.3g}"
        draft.notes.append(f"The threshold flags {is_flagged.mean():.0%} of the scores, from {span}. Check its scale.")
    elif pointer.decision and pointer.flagged:
        differ = (is_flagged != np.isin(pointer.decision.words, pointer.flagged))[~pointer.decision.is_blank]
        if differ.any():
            draft.notes.append(
                f"The threshold and {pointer.decision.name} disagree on {differ.sum():,} of {len(differ):,} sampled "
                "rows. To judge what was really decided, run init without --threshold."
            )
