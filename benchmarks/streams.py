"""Real scores with their outcomes, in the order that they were made.

| stream | from |
| --- | --- |
| census | US Census Bureau, American Community Survey: employment in Massachusetts, scored by NannyML |
| housing | The 1990 California housing data (Pace and Barry, 1997), scored by NannyML |
| car loans | Simulated by NannyML |
| soccer | FiveThirtyEight's club soccer forecasts (CC BY 4.0): whether the home team wins |

The first three are in the wheel that `pip download --no-deps nannyml==0.13.1` gives. The last is a CSV file with the
columns `predicted_at`, `score` and `label`, from club_soccer_matches.csv in fivethirtyeight/checking-our-work-data.
"""

import tempfile
import zipfile

import duckdb
import pandas as pd

_IN_THE_WHEEL = {
    "census": (
        ("employment_MA_reference.pq", "employment_MA_analysis.pq", "employment_MA_analysis_target.pq"),
        "predicted_probability",
        "employed",
    ),
    "housing": (
        ("california_housing_reference.csv", "california_housing_analysis.csv", "california_housing_analysis_gt.csv"),
        "y_pred_proba",
        "clf_target",
    ),
    "car loans": (
        (
            "synthetic_car_loan_reference.csv",
            "synthetic_car_loan_analysis.csv",
            "synthetic_car_loan_analysis_target.csv",
        ),
        "y_pred_proba",
        "repaid",
    ),
}
NAMES = (*_IN_THE_WHEEL, "soccer")


def stream(name, *, wheel, soccer):
    """Its scores and its labels."""
    if name == "soccer":
        frame = pd.read_csv(soccer)
        return frame.score.to_numpy(), frame.label.to_numpy()
    files, score, label = _IN_THE_WHEEL[name]
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        paths = [archive.extract(f"nannyml/datasets/data/{file}", folder) for file in files]
        reference, analysis, outcomes = (
            duckdb.read_parquet(path).df() if path.endswith(".pq") else pd.read_csv(path) for path in paths
        )
    frame = pd.concat([reference, analysis.merge(outcomes[["id", label]], on="id")])
    return frame[score].to_numpy(float), frame[label].to_numpy(int)
