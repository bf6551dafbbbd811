"""Which column is a binary model's score, and which way it points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.discovery import association, meanings, names
from monitor.discovery.association import Association
from monitor.discovery.draft import Draft, Question
from monitor.discovery.outputs import following, is_confidence, is_likely_score, is_named_score
from monitor.discovery.polarity import Polarity
from monitor.discovery.profile import Profile
from monitor.discovery.tables import Study

_PATH = ("columns", "score")
_MOST_OFFERED = 8


@dataclass(frozen=True)
class Pointer:
    """Tells which way a score points: by the logged decision where that follows it, and else by the labels."""

    labels: list[Polarity]
    decision: Profile | None
    flagged: tuple[str, ...]

    def by_decision(self, score: Profile) -> Association:
        if not self.decision or not self.flagged:
            return Association()
        given = ~self.decision.is_blank
        return association.between(score.numbers[given], np.isin(self.decision.words[given], self.flagged))

    def by_labels(self, score: Profile) -> Association:
        return association.strongest(labels.against(score.name) for labels in self.labels if labels.positive)

    def of(self, score: Profile) -> Association:
        found = self.by_decision(score)
        return found if found.is_nearly_a_cut else self.by_labels(score)


def choose_score(draft: Draft, study: Study, pointer: Pointer, *, threshold: float | None) -> Profile | None:
    everything = study.outputs.scores
    left = [score for score in everything if is_likely_score(score) or pointer.of(score).is_real]
    if pointer.decision:
        left = [score for score in left if _goes_with(score, pointer.decision)]
        if not left:
            return None
    offered = left or everything
    preferences: list[Callable[[Profile], bool]] = [
        lambda score: not _is_the_complement(score, everything, pointer),
        lambda score: bool(pointer.decision and following(pointer.decision, score).is_a_cut),
        lambda score: pointer.by_decision(score).is_nearly_a_cut,
        lambda score: not names.NOT_LIVE.fits(score.name),
        is_likely_score,
        lambda score: threshold is None or np.nanmin(score.numbers) <= threshold <= np.nanmax(score.numbers),
        lambda score: not pointer.by_labels(score).is_absent,
    ]
    for is_preferred in preferences:
        left = [score for score in left if is_preferred(score)] or left
    left = _named_if_best(left, pointer)
    if len(left) == 1 and not _is_doubtful(left[0], offered, pointer):
        draft.set(_PATH, left[0].name, _reason(left[0], offered, pointer))
        return left[0]
    by_text = {_described(one, pointer): one for one in [*left, *offered][:_MOST_OFFERED]}
    answer = draft.choose(
        Question(path=_PATH, text="Which column is the deployed model's score?", candidates=(*by_text,))
    )
    if answer:
        draft.set(_PATH, by_text[answer[0]].name, "Your answer.")
    return by_text[answer[0]] if answer else None


def settle_direction(draft: Draft, score: Profile, pointer: Pointer) -> bool:
    """Whether low scores are the positive ones."""
    found, path = pointer.of(score), ("scores",)
    if found.is_real and not found.is_backwards:
        return False
    if found.is_backwards and (pointer.by_decision(score).is_nearly_a_cut or _is_sure_of(pointer.labels)):
        draft.set(
            path,
            "low_is_positive",
            f"Positives have the lower {score.name}. Rows at or under the threshold are flagged.",
        )
        return True
    may_run_down = names.OPPOSITE.fits(score.name) or np.nanmin(score.numbers) < 0 or np.nanmin(score.numbers) > 100
    if not (found.is_backwards or may_run_down):
        if any(labels.positive for labels in pointer.labels):
            draft.notes.append(f"The labels don't show that a high {score.name} means positive. It is taken to.")
        return False
    text = f"Does a high or a low {score.name} mean positive?"
    if found.is_backwards:
        text += " The rows labeled positive have the lower ones. If the labels are the wrong way round, set `positive`."
    question = Question(path=path, text=text, candidates=("high_is_positive", "low_is_positive"))
    return draft.settle(question) == "low_is_positive"


def _goes_with(score: Profile, decision: Profile) -> bool:
    """A decision needs no score, so a mere feature isn't worth a question."""
    is_strong = following(decision, score).strength > (0.3 if score.is_probability else 0.485)
    return is_named_score(score) or is_strong or (score.is_probability and is_confidence(score, decision))


def _is_sure_of(labels: list[Polarity]) -> bool:
    """If positives are the majority, it is as likely that the labels are read the wrong way round."""
    return all(one.positive_share < 0.5 and not any(map(meanings.is_action, one.positive)) for one in labels)


def _is_the_complement(score: Profile, scores: list[Profile], pointer: Pointer) -> bool:
    """Whether it is the negative class's probability, beside the positive's."""
    has_partner = any(
        np.nanquantile(np.abs(score.numbers + other.numbers - 1), 0.9) < 0.011
        for other in scores
        if other is not score and (np.isfinite(score.numbers + other.numbers)).any()
    )
    found = pointer.of(score)
    return has_partner and (found.is_backwards if found.is_real else names.OPPOSITE.fits(score.name))


def _named_if_best(scores: list[Profile], pointer: Pointer) -> list[Profile]:
    """A feature may lie between 0 and 1 too, but it foretells less than the model that uses it."""
    if not scores:
        return scores
    best = max(scores, key=lambda score: pointer.by_labels(score).strength)
    named = [score for score in scores if is_named_score(score)]
    return named if named and (best in named or not pointer.by_labels(best).is_real) else scores


def _is_doubtful(score: Profile, offered: list[Profile], pointer: Pointer) -> bool:
    found = pointer.of(score)
    if is_named_score(score):
        return found.is_absent and any(pointer.of(other).is_real for other in offered)
    if found.is_nearly_a_cut:
        return False
    has_named_rival = any(
        is_named_score(other) and not _is_the_complement(other, offered, pointer) for other in offered
    )
    is_the_only_one = len(offered) == 1 and not found.is_absent
    return has_named_rival or not (score.is_probability and (found.is_real or is_the_only_one))


def _reason(score: Profile, offered: list[Profile], pointer: Pointer) -> str:
    found, others = pointer.by_labels(score), [other.name for other in offered if other is not score]
    if pointer.decision and pointer.by_decision(score).is_nearly_a_cut:
        fact = f"{pointer.decision.name} follows it."
    elif found.is_real:
        fact = f"Its AUC in a sample is {0.5 + found.strength:.2f}."
    else:
        fact = "By its name and range."
    return f"{fact} Rather than {', '.join(others[:3])}." if others else fact


def _described(score: Profile, pointer: Pointer) -> str:
    found = pointer.by_labels(score)
    auc = f"; AUC {found.auc:.2f}" if found.inside else ""
    return f"{score.name} ({np.nanmin(score.numbers):.3g} to {np.nanmax(score.numbers):.3g}{auc})"
