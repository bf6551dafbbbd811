"""Models, and their versions, side by side."""

from typing import Any

RANKED_BY = ("average_precision", "f1")


def ranking(document: dict[str, Any]) -> list[dict[str, Any]]:
    """From a status document, best first. A version is a value of a segment with "version" in its name."""
    found = []
    for model, status in document["models"].items():
        if not status["windows"]:
            continue
        window = status["windows"][status["main_window"]]
        versions = [
            pair for name, values in window["segments"].items() if "version" in name.lower() for pair in values.items()
        ]
        for version, entry in [(None, window), *versions]:
            scores = {"average_precision": entry["average_precision"], "f1": entry.get("f1", entry.get("f1_macro"))}
            if version is None or any(score is not None for score in scores.values()):
                named = {"model": model, "version": version, "window": status["main_window"]}
                found.append(named | scores | {"prevalence": entry.get("prevalence"), "macro": "f1_macro" in entry})
    for metric in RANKED_BY:
        scores_of_all = [row[metric] for row in found if row[metric] is not None]
        for row in found:
            row[f"{metric}_rank"] = (
                None if row[metric] is None else 1 + sum(score > row[metric] for score in scores_of_all)
            )
    return sorted(found, key=lambda row: [row[f"{metric}_rank"] or len(found) + 1 for metric in RANKED_BY])
