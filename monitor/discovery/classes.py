"""Models with more than two classes."""

from monitor.discovery import association, meanings, names
from monitor.discovery.draft import Draft, Question
from monitor.discovery.outputs import is_confidence
from monitor.discovery.profile import Profile
from monitor.discovery.tables import Study
from monitor.discovery.truth import Truth

_DECISION = ("columns", "decision")


def settle_classes(draft: Draft, study: Study, truths: list[Truth]) -> bool:
    """Whether the model is multi-class. If so, its keys are set."""
    if not truths:
        return _without_labels(draft, study)
    truth = truths[0]
    predicted = _predicted_classes(study, truth)
    offered = {value for column in predicted[:1] for value in column.values}
    true = {value for one in truths for value in one.values if value not in one.open_values}
    if len(true) < 3 or not all(one.column for one in truths):
        return False
    classes = sorted(true | offered)
    scores = _class_scores(study, truth, classes)
    if not predicted and not scores:
        return False
    if len(predicted) > 1:
        text = "Which column has the class that the model predicted?"
        draft.settle(Question(path=_DECISION, text=text, candidates=tuple(one.name for one in predicted)))
    elif predicted:
        draft.set(_DECISION, predicted[0].name, "It has the same classes as the labels.")
    spellers = [*predicted, truth.join.theirs[str(truth.column)]]
    spelt = {name: next(filter(None, (one.spelling(name) for one in spellers)), name) for name in classes}
    for name, score in scores.items():
        draft.set(("classes", spelt[name]), score)
    if not scores:
        draft.set(("classes",), list(spelt.values()), "Those in a sample. A row with any other is invalid.")
    return True


def _without_labels(draft: Draft, study: Study) -> bool:
    for decision in study.outputs.decisions[:1]:
        read = meanings.of_decisions(decision.values)
        scores = study.outputs.likely_scores
        if len(read.unknown) > 2 and (len(scores) != 1 or is_confidence(scores[0], decision)):
            draft.set(_DECISION, decision.name, "By its name.")
            draft.set(("classes",), sorted(decision.values), "Those in a sample. A row with any other is invalid.")
            return True
    return False


def _predicted_classes(study: Study, truth: Truth) -> list[Profile]:
    """The columns that have the labels' classes in every row, and agree with them beyond chance."""
    if not truth.column:
        return []
    label, (rows, words) = truth.join.theirs[truth.column], truth.outcomes

    def foretells(column: Profile) -> bool:
        guesses = truth.join.ours[column.name].words[rows]
        found = (association.between((guesses == word).astype(float), words == word) for word in label.values[:3])
        return not association.strongest(found).is_absent

    others = [one for one in study.sample if one.is_category and not (truth.is_own and one.name == truth.column)]
    alike = [column for column in others if column.shares_values_with(label) and not names.ID.fits(column.name)]
    alike += [one for one in study.outputs.decisions if one not in alike and one.shares_values_with(label)]
    left = [one for one in alike if one in study.outputs.decisions or (one.is_complete and foretells(one))]
    left = [column for column in left if not names.NOT_LIVE.fits(column.name)] or left
    return [column for column in left if column in study.outputs.decisions] or left


def _class_scores(study: Study, truth: Truth, classes: list[str]) -> dict[str, str]:
    """By name where each class has its column, and else by which class each of some probabilities foretells."""
    scores = study.outputs.scores
    by_name = {name: [one.name for one in scores if _is_named_for(one, name, classes)] for name in classes}
    if all(len(columns) == 1 for columns in by_name.values()):
        return {name: columns[0] for name, columns in by_name.items()}
    shares = study.outputs.class_shares
    if len(shares) != len(classes):
        return {}
    rows, words = truth.outcomes

    def best_for(name: str) -> str:
        return max(
            shares, key=lambda one: association.between(truth.join.ours[one.name].numbers[rows], words == name).auc
        ).name

    by_values = {name: best_for(name) for name in classes}
    return by_values if len(set(by_values.values())) == len(classes) else {}


def _is_named_for(score: Profile, name: str, classes: list[str]) -> bool:
    """`p_not_spam` is for `not_spam`, and not for `spam`."""
    within = [one for one in classes if f"_{names.snake(one)}_" in f"_{names.snake(score.name)}_"]
    return max(within, key=len, default=None) == name and not names.NOT_LIVE.fits(score.name)
