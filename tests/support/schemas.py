"""Tables as businesses have them, each with the true outcome of every prediction."""

from dataclasses import dataclass, field
from uuid import UUID

import numpy as np
import pandas as pd

NOW = pd.Timestamp.now("UTC").tz_localize(None).floor("s")
DAY, HOUR = pd.Timedelta("1D"), pd.Timedelta("1h")


@dataclass
class World:
    """A model's predictions, and what then happened."""

    rows: int = 1800
    days: int = 40
    positive_share: float = 0.15
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(7))

    def __post_init__(self):
        self.ids = np.arange(1, self.rows + 1)
        self.at = self.hours_after(
            NOW - self.days * DAY, np.sort(self.random.uniform(0, self.days * 24 - 3, self.rows))
        )
        self.truth = self.random.random(self.rows) < self.positive_share
        self.score = self.another_score()
        self.flagged = self.score >= 0.5
        self.uuids = np.array([str(UUID(bytes=self.random.bytes(16))) for _ in self.ids])

    def another_score(self, skill=2.0):
        return np.round(1 / (1 + np.exp(1.3 - skill * self.truth - self.random.normal(size=self.rows))), 5)

    def hours_after(self, start, hours):
        return (start + pd.to_timedelta(hours, unit="h")).floor("s")

    def later(self, *, hours):
        return self.hours_after(self.at, self.random.uniform(hours / 50, hours, self.rows))

    def any_of(self, *values):
        return self.random.choice(values, self.rows)

    def some(self, share):
        return self.random.random(self.rows) < share


@dataclass(kw_only=True)
class Schema:
    tables: dict
    at: object
    flagged: object
    truth: object
    labeled: object = True
    options: tuple = ("--threshold", "0.5")
    answers: dict = field(default_factory=dict)
    """By the key that must be asked for: what to type."""
    written: tuple = ()

    def counts(self, start, end):
        start, end = (pd.Timestamp(moment).tz_localize(None) for moment in (start, end))
        inside = (self.at >= start) & (self.at < end) & self.labeled
        cells = {"tp": (True, True), "fp": (True, False), "fn": (False, True), "tn": (False, False)}
        return {name: int((inside & (self.flagged == a) & (self.truth == b)).sum()) for name, (a, b) in cells.items()}


def table(kept=None, /, **columns):
    frame = pd.DataFrame(columns)
    return frame if kept is None else frame[kept]


def plain(world, tables, **more):
    return Schema(**{"tables": tables, "at": world.at, "flagged": world.flagged, "truth": world.truth} | more)


def distractors(w):
    return {
        "users": table(id=w.ids, created_at=w.at - 300 * DAY, is_active=w.some(0.8), credit_score=w.ids % 500 + 300),
        "product_reviews": table(id=w.ids, user_id=w.ids[::-1], created_at=w.at, is_spam=w.some(0.1)),
        "page_views": table(id=w.ids, user_id=w.any_of(*w.ids), created_at=w.at, scroll=w.random.random(w.rows)),
    }


def the_models_output_is_named_like_the_truth():
    w = World()
    predictions = table(id=w.ids, created_at=w.at, fraud_probability=w.score, is_fraud=w.flagged)
    labels = table(id=w.ids, prediction_id=w.ids, label=w.truth, created_at=w.at).sample(frac=1, random_state=1)
    return plain(w, {"predictions": predictions, "labels": labels.assign(id=w.ids), **distractors(w)}, options=())


def chargebacks_and_reviews_with_three_actions():
    w = World(days=120)
    action = np.select([w.score >= 0.8, w.flagged], ["BLOCK", "review"], "allow")
    came, reviewed = w.later(hours=27 * 24), action == "review"
    charged = w.truth & (action == "allow") & (came < NOW)
    decisions = table(id=w.ids, txn_id=w.uuids, decided_at=w.at, risk=w.score, action=action, amount_usd=w.ids * 1.5)
    verdicts = np.where(w.truth, "fraud", "legit")
    tables = {
        "decisions": decisions.assign(country=w.any_of("de", "fr"), user_id=w.ids % 400),
        "chargebacks": table(charged, id=w.ids, txn_id=w.uuids, txn_date=w.at.floor("D"), received_at=came),
        "manual_reviews": table(reviewed, txn_id=w.uuids, verdict=verdicts, reviewed_at=w.later(hours=2)),
    }
    written = ("assume_negative_after: 30d", "assume_negative_for: unflagged", "segments: [country]", "amount_usd")
    return plain(w, tables, labeled=action != "BLOCK", options=(), written=written)


def several_reviewers_and_an_id_of_two_columns():
    w = World()
    item, policy = (w.ids + 2) // 3, np.resize(["spam", "hate", "nudity"], w.rows)
    votes = [
        table(content_id=item, policy_name=policy, reviewer_id=place, violates=vote, created_at=w.at + place * HOUR / 9)
        for place, vote in enumerate([w.truth, w.truth, w.truth ^ w.some(0.2)])
    ]
    scores = table(content_id=item, policy=policy, scored_at=w.at, score=w.score)
    return plain(w, {"moderation_scores": scores, "human_reviews": pd.concat(votes)}, answers={"labels.pick": "a"})


def _weekly_churn():
    w, weeks = World(rows=300, positive_share=0.5), pd.date_range(end=NOW.floor("D") - DAY, periods=24, freq="7D")
    left = pd.Series(w.hours_after(weeks[0], w.random.uniform(1, 160 * 24, w.rows))).where(w.truth)
    rows = pd.concat(table(customer=w.ids, at=week, left=left) for week in weeks)
    rows = rows[~(rows.left < rows["at"])]
    truth = (rows.left <= rows["at"] + 30 * DAY).to_numpy()
    score = 1 / (1 + np.exp(1.3 - 2 * truth - w.random.normal(size=len(rows))))
    scores = table(customer_id=rows.customer, score_date=rows["at"].dt.date, churn_probability=score)
    more = {"answers": {"labels.within": "30d"}, "written": ("A batch comes every 7d",)}
    return w, left, Schema(tables={"churn_scores": scores}, at=rows["at"], flagged=score >= 0.5, truth=truth, **more)


def weekly_scores_and_cancellations():
    w, left, schema = _weekly_churn()
    schema.tables["cancellations"] = table(w.truth, id=w.ids[::-1], customer_id=w.ids, cancelled_at=left)
    schema.tables["customers"] = table(id=w.ids, plan=w.any_of("free", "pro"), signed_up_at=w.at - 400 * DAY)
    schema.tables["support_tickets"] = table(w.truth | w.some(0.2), customer_id=w.ids, created_at=w.at)
    return schema


def weekly_scores_and_a_date_on_the_subscription():
    w, left, schema = _weekly_churn()
    schema.tables["subscriptions"] = table(customer_id=w.ids, started_at=w.at - 400 * DAY, canceled_at=left)
    return schema


def weekly_scores_and_an_event_log():
    w, left, schema = _weekly_churn()
    renewals = table(customer_id=w.ids, event_type="renewed", occurred_at=w.at)
    cancellations = table(w.truth, customer_id=w.ids, event_type="cancelled", occurred_at=left)
    schema.tables["subscription_events"] = pd.concat([renewals, cancellations])
    return schema


def labels_of_minus_one_and_one_with_epoch_times_in_camel_case():
    w = World()
    milliseconds = (w.at - pd.Timestamp(0)) // pd.Timedelta("1ms")
    log = table(requestId=w.uuids, eventTs=milliseconds, latencyMs=w.score * 40, modelScore=w.score)
    return plain(w, {"InferenceLog": log.assign(groundTruth=np.where(w.truth, 1, -1))})


def an_outlier_detector_whose_low_scores_and_minus_one_are_positive():
    w = World()
    readings = table(ts=w.at, temperature=w.another_score() * 90, anomaly_score=0.5 - w.score, y=1 - 2 * w.truth)
    return plain(w, {"readings": readings}, options=("--threshold", "0"), answers={"positive": "b"})


def a_credit_score_and_defaults():
    w = World()
    points = np.round(850 - 550 * w.score).astype(int)
    loans = table(applied_on=w.at.floor("D"), created_at=w.at, credit_score=points, defaulted=w.truth, age=w.ids % 60)
    return plain(w, {"loans": loans}, flagged=points <= 600, options=("--threshold", "600"))


def retries_that_repeat_an_id():
    w = World()
    first = table(request_id=w.uuids, created_at=w.at, score=w.score)
    again = first[w.some(0.1)].assign(created_at=lambda rows: rows.created_at + pd.Timedelta("2s"))
    outcomes = table(request_id=np.char.upper(w.uuids), outcome=np.where(w.truth, "Spam", "Not spam"))
    return plain(w, {"predictions": pd.concat([first, again]), "outcomes": outcomes}, written=("repeats: first",))


def retries_with_new_scores_beside_their_labels():
    w = World()
    first = table(request_id=w.uuids, created_at=w.at, score=w.score, label=w.truth)
    again = first.assign(created_at=w.at + pd.Timedelta("5s"), score=w.another_score())[w.some(0.1)]
    return plain(w, {"predictions": pd.concat([first, again])}, answers={"repeats": "a"})


def ids_that_match_under_other_names():
    w = World()
    reference = w.random.permutation(w.ids)
    predictions = table(id=w.ids, order_no=reference, ts=w.at, p0=1 - w.score, p1=w.score)
    labels = table(ref=reference.astype(str), is_fraud=w.truth).sort_values("is_fraud").assign(id=w.ids)
    return plain(w, {"model_output": predictions, "truth": labels})


def a_shadow_score_a_feature_and_a_shadow_table():
    w = World()
    live = table(created_at=w.at, shadow_score=w.another_score(3), night_share=w.another_score(1), score=w.score)
    shadow = table(created_at=w.at, score=w.another_score(), label=w.truth)
    return plain(w, {"predictions_shadow": shadow, "payments": live.assign(label=w.truth, is_new=w.some(0.5))})


def two_scores():
    w = World()
    rows = table(created_at=w.at, vendor_score=w.another_score(3), our_score=w.score, label=w.truth)
    return plain(w, {"payments": rows}, answers={"columns.score": "b"})


def two_models_in_one_table():
    w = World()
    models = [table(order_id=w.ids, model=name, at=w.at, score=w.another_score()) for name in ("gbm", "net")]
    tables = {"scores": pd.concat(models), "labels": table(order_id=w.ids, label=w.truth)}
    return plain(w, tables, flagged=models[0].score.to_numpy() >= 0.5, answers={"where": "model = 'gbm'"})


def a_label_and_its_confidence_with_the_truth_elsewhere():
    w = World()
    said, true = np.where(w.flagged, "toxic", "ok"), np.where(w.truth, "toxic", "ok")
    outputs = table(id=w.ids, ts=w.at, label=said, score=np.maximum(w.score, 1 - w.score))
    unsure = w.some(0.3)
    annotations = table(output_id=w.ids, label=np.where(unsure, "unsure", true))
    return plain(w, {"outputs": outputs, "annotations": annotations}, labeled=~unsure, written=("scores: confidence",))


def a_threshold_in_each_row_and_a_finer_time():
    w = World()
    cutoff = w.any_of(0.4, 0.6)
    rows = table(prediction_date=w.at.floor("D"), stamp=w.at, updated_at=NOW, proba=w.score, cutoff=cutoff, y=w.truth)
    return plain(w, {"log": rows}, flagged=w.score >= cutoff, options=())


def a_label_that_names_the_good_outcome():
    w = World()
    rows = table(created_at=w.at, fraud_score=w.score, is_legit=~w.truth)
    return plain(w, {"orders": rows}, answers={"columns.label": "a", "positive": "b"})


def columns_without_telling_names():
    w = World()
    rows = table(a=w.at, b=w.random.random(w.rows), c=w.score, d=w.some(0.3), e=w.truth)
    return plain(w, {"t": rows}, answers={"columns.label": "a"})


def labels_on_the_transaction():
    w = World()
    scores = table(id=w.ids[::-1], transaction_id=w.ids, scored_at=w.at, score=w.score)
    transactions = table(id=w.ids, created_at=w.at - HOUR, amount=w.ids / 7, is_fraud=w.truth, is_online=w.some(0.5))
    return plain(w, {"fraud_scores": scores, "transactions": transactions})


def only_positives_beside_the_scores():
    w = World(days=60)
    came = pd.Series(w.later(hours=6 * 24)).where(w.truth)
    rows = table(payment_id=w.uuids, created_at=w.at, score=w.score, chargeback_at=came.where(came < NOW))
    return plain(w, {"payments": rows}, written=("assume_negative_after: 7d",))


def a_status_that_is_often_pending_beside_a_feature_named_like_the_truth():
    w = World()
    waiting = w.some(0.4)
    status = np.select([waiting, w.truth], ["Pending", "confirmed_fraud"], "false_positive")
    rows = table(ts=w.at, risk=w.score, status=status, manual_review=w.some(0.2), auto_renew=w.some(0.5))
    return plain(w, {"alerts": rows}, labeled=~waiting)


def disputes_of_several_kinds_beside_features_and_a_queue():
    w = World(days=120)
    came, reason = w.later(hours=12 * 24), np.where(w.truth, "fraudulent", "not_received")
    tables = {
        "scores": table(payment_id=w.ids, created_at=w.at, score=w.score),
        "disputes": table((w.truth | w.some(0.03)) & (came < NOW), payment_id=w.ids, reason=reason, opened=came),
        "fraud_features": table(payment_id=w.ids, created_at=w.at, velocity=w.ids % 17),
        "fraud_queue": table(w.flagged, payment_id=w.ids, created_at=w.at),
    }
    return plain(w, tables, answers={"labels.where": "a"}, written=("assume_negative_after: 14d",))


def an_appeal_outranks_a_review():
    w = World()
    wrong = w.some(0.1)
    tables = {
        "predictions": table(post_id=w.ids, created_at=w.at, toxicity=w.score),
        "reviews": table(post_id=w.ids, decision=np.where(w.truth ^ wrong, "remove", "keep"), created_at=w.at),
        "appeals": table(wrong, post_id=w.ids, final_label=w.truth, created_at=w.at + HOUR),
    }
    return plain(w, tables, answers={"labels": "a b"})


def a_model_so_good_that_its_label_could_be_its_output():
    w = World()
    score = w.another_score(3.5)
    rows = table(created_at=w.at, score=score, is_spam=w.truth)
    return plain(w, {"mail": rows}, flagged=score >= 0.5, answers={"columns.label": "a"})


def only_a_logged_decision():
    w = World()
    rows = table(day=w.at.strftime("%Y%m%d").astype(int), share=w.random.random(w.rows), actual=w.truth)
    return plain(w, {"rules": rows.assign(blocked=np.where(w.flagged, "Y", "N"))}, at=w.at.floor("D"), options=())


def one_score_for_each_customer():
    w = World(days=150)
    left = w.later(hours=60 * 24)
    tables = {
        "propensity": table(userId=w.ids, scoredOn=w.at, pChurn=w.score),
        "Cancellation": table(w.truth & (left < NOW), userId=w.ids, createdAt=left),
    }
    return plain(w, tables, truth=w.truth & (left <= w.at + 30 * DAY), answers={"labels.within": "b"})


def a_review_beside_the_score_and_a_table_of_chargebacks():
    w = World(days=120)
    review = np.where(w.flagged, np.where(w.truth, "fraud", "ok"), None)
    tables = {
        "payments": table(id=w.ids, ts=w.at, score=w.score, review_outcome=review),
        "chargebacks": table(w.truth & ~w.flagged, payment_id=w.ids, ts=w.later(hours=200)),
    }
    return plain(w, tables, answers={"labels": "b a"})


def labels_of_two_kinds_in_one_table():
    w = World()
    kinds = {"spam": w.truth, "nudity": w.some(0.1)}
    labels = pd.concat(table(prediction_id=w.ids, task=kind, value=value, ts=w.at) for kind, value in kinds.items())
    tables = {"predictions": table(id=w.ids, ts=w.at, score=w.score), "labels": labels}
    return plain(w, tables, answers={"labels.where": "a", "labels.pick": "a"})


def labels_that_were_deleted():
    w = World()
    gone = w.some(0.1)
    labels = table(prediction_id=w.ids, label=w.truth ^ gone, created_at=w.at, deleted_at=pd.Series(w.at).where(gone))
    tables = {"predictions": table(id=w.ids, ts=w.at, score=w.score), "labels": labels}
    return plain(w, tables, labeled=~gone, answers={"labels.where": "a"})


def a_stand_in_for_failed_calls_and_a_vendors_flag():
    w = World()
    failed = w.some(0.05)
    rows = table(ts=w.at, score=np.where(failed, -1, w.score), vendor_fraud=w.truth ^ w.some(0.2), is_fraud=w.truth)
    return plain(w, {"payments": rows}, labeled=~failed, answers={"where": "a"})


def three_versions_that_score_the_same_rows():
    w = World()
    scores = {3: w.score, 4: w.another_score(), 5: w.another_score()}
    rows = [table(order_id=w.ids, ts=w.at, version=n, score=score, label=w.truth) for n, score in scores.items()]
    return plain(w, {"predictions": pd.concat(rows)}, answers={"where": "version = 3"})


def the_models_action_beside_a_persons():
    w = World()
    auto, human = (np.where(removes, "remove", "keep") for removes in (w.flagged, w.truth))
    rows = table(created_at=w.at, model_score=w.score, auto_action=auto, human_action=human)
    return plain(w, {"moderation": rows}, options=())


SCHEMAS = [
    the_models_output_is_named_like_the_truth,
    chargebacks_and_reviews_with_three_actions,
    several_reviewers_and_an_id_of_two_columns,
    weekly_scores_and_cancellations,
    weekly_scores_and_a_date_on_the_subscription,
    weekly_scores_and_an_event_log,
    labels_of_minus_one_and_one_with_epoch_times_in_camel_case,
    an_outlier_detector_whose_low_scores_and_minus_one_are_positive,
    a_credit_score_and_defaults,
    retries_that_repeat_an_id,
    retries_with_new_scores_beside_their_labels,
    ids_that_match_under_other_names,
    a_shadow_score_a_feature_and_a_shadow_table,
    two_scores,
    two_models_in_one_table,
    a_label_and_its_confidence_with_the_truth_elsewhere,
    a_threshold_in_each_row_and_a_finer_time,
    a_label_that_names_the_good_outcome,
    columns_without_telling_names,
    labels_on_the_transaction,
    only_positives_beside_the_scores,
    a_status_that_is_often_pending_beside_a_feature_named_like_the_truth,
    disputes_of_several_kinds_beside_features_and_a_queue,
    an_appeal_outranks_a_review,
    a_model_so_good_that_its_label_could_be_its_output,
    only_a_logged_decision,
    one_score_for_each_customer,
    a_review_beside_the_score_and_a_table_of_chargebacks,
    labels_of_two_kinds_in_one_table,
    labels_that_were_deleted,
    a_stand_in_for_failed_calls_and_a_vendors_flag,
    three_versions_that_score_the_same_rows,
    the_models_action_beside_a_persons,
]


def load(project, tables):
    """Into any engine, with its own types."""
    for name, frame in tables.items():
        if project.source.kind == "sqlite":
            frame.to_sql(name, project.source.engine, index=False)
            continue
        kinds = {"b": "bool", "i": "int", "f": "double", "M": "time"}
        columns = {column: kinds.get(frame[column].dtype.kind, "text") for column in frame}
        project.source.create(name, columns | {column: "uuid" for column in frame if column == "txn_id"})
        project.source.insert(name, frame.astype(object).where(frame.notna(), None).to_dict("records"))


def longest_window(project):
    (model,) = project.json("run", "--once")["models"].values()
    return min(model["windows"].values(), key=lambda window: window["start"])


def assert_true_counts(project, schema):
    window = longest_window(project)
    expected = schema.counts(window["start"], window["end"])
    assert {cell: window[cell] for cell in expected} == expected
    assert min(expected.values()) > 0
