"""Each recipe, as the manual prints it, on simulated rows whose true counts are known."""

import re
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import pytest
import sqlalchemy as sa
import yaml
from pytest import approx

from tests.support.project import NOW, Source, ago, counts

PAGE = (Path(__file__).parents[1] / "docs/recipes.md").read_text(encoding="utf-8")
MODELS = {
    name: model
    for block in re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    for name, model in yaml.safe_load(block).items()
}
PREDICTIONS = {"id": "int", "predicted_at": "time", "score": "single"}
REVIEWS = {"payment_id": "int", "verdict": "text", "reviewed_at": "time"}
SETTLED = ago(days=63)


@pytest.fixture(params=["sqlite", "postgresql"])
def project(request, project_on):
    return project_on(request.param)


def status_of(project, name, source=None):
    config = {"source": source or project.source.url, "models": {name: MODELS[name]}}
    project.path.write_text(yaml.safe_dump(config, sort_keys=False))
    return project.json("run", "--once", "--now", NOW.isoformat())["models"][name]


def verdicts(status):
    return [verdict["outcome"] for floor in status["floors"] for verdict in floor["verdicts"]]


class Payments:
    """With their reviews and chargebacks."""

    def __init__(self, source, reviews_in=None):
        self.source, self.reviews_in = source, reviews_in or source
        source.create("payments", PREDICTIONS | {"action": "text", "amount_usd": "decimal"})
        source.create("chargebacks", {"payment_id": "int", "received_at": "time"})
        self.reviews_in.create("reviews", REVIEWS)
        self.add(1, score=0.1, at=ago(days=130), action="allow")  # The table is older than any window.

    def add(self, copies, *, score, at, verdict=None, charged_back=False, **more):
        ids = range(self.source.next_id, self.source.next_id + copies)
        self.source.add(copies, score, None, at, "payments", **more)
        if verdict:
            review = {"verdict": verdict, "reviewed_at": at + timedelta(minutes=5)}
            self.reviews_in.insert("reviews", [review | {"payment_id": id_} for id_ in ids])
        if charged_back:
            self.source.insert("chargebacks", [{"payment_id": id_, "received_at": at + timedelta(20)} for id_ in ids])


def test_every_recipe_is_run_here():
    tests = Path(__file__).read_text(encoding="utf-8")
    assert [name for name in MODELS if f'status_of(project, "{name}"' not in tests] == []


def test_reviews_give_precision_at_once_and_no_recall(project):
    payments = Payments(project.source)
    payments.add(90, score=0.7, at=ago(hours=3), verdict="fraud")
    payments.add(10, score=0.9, at=ago(hours=3), verdict="legit")
    payments.add(500, score=0.1, at=ago(hours=3))
    status = status_of(project, "fraud_reviews")
    day = status["windows"]["24h"]
    assert (day["precision"], day["recall"], verdicts(status)) == (0.9, None, ["met"])


def test_chargebacks_give_recall_and_a_stopped_payment_is_no_false_positive(project):
    payments = Payments(project.source)
    payments.add(55, score=0.9, at=SETTLED, verdict="fraud")
    payments.add(5, score=0.9, at=SETTLED, verdict="legit", charged_back=True)
    payments.add(15, score=0.9, at=SETTLED, verdict="legit")
    payments.add(7, score=0.9, at=SETTLED)
    payments.add(20, score=0.1, at=SETTLED, charged_back=True)
    payments.add(400, score=0.1, at=SETTLED)
    payments.add(50, score=0.1, at=ago(days=30))  # Too young to tell.
    status = status_of(project, "fraud_chargebacks")
    week = status["windows"]["7d"]
    assert counts(week) == {"tp": 60, "fp": 15, "fn": 20, "tn": 400, "unlabeled": 7}
    assert (week["recall"], verdicts(status)) == (0.75, ["met"])


def test_a_sample_of_blocked_payments_stands_for_them_all(project):
    """Of 800 blocked payments 760 are fraud, of 100 reviewed 40, and of 1,200 allowed 200."""
    payments = Payments(project.source)
    payments.add(38, score=0.99, at=SETTLED, action="block", verdict="fraud")
    payments.add(2, score=0.99, at=SETTLED, action="block", verdict="legit")
    payments.add(760, score=0.99, at=SETTLED, action="block")
    payments.add(40, score=0.8, at=SETTLED, action="review", verdict="fraud")
    payments.add(60, score=0.8, at=SETTLED, action="review", verdict="legit")
    payments.add(200, score=0.1, at=SETTLED, action="allow", charged_back=True)
    payments.add(1000, score=0.1, at=SETTLED, action="allow")
    status = status_of(project, "fraud_actions")
    month = status["windows"]["30d"]
    assert (month["precision"], month["recall"]) == approx((800 / 900, 800 / 1000))
    assert month["segments"]["action"]["block"]["precision"] == approx(760 / 800)
    assert verdicts(status) == ["met", "narrowly_met"]  # Only 40 blocks were reviewed.


def test_money_shows_the_large_misses_that_a_count_hides(project):
    payments = Payments(project.source)
    payments.add(300, score=0.9, at=SETTLED, verdict="fraud", amount_usd=100)
    payments.add(20, score=0.9, at=SETTLED, verdict="legit", amount_usd=500)
    payments.add(30, score=0.1, at=SETTLED, charged_back=True, amount_usd=3000)
    payments.add(500, score=0.1, at=SETTLED, amount_usd=40)
    status = status_of(project, "fraud_money")
    month = status["windows"]["30d"]
    assert counts(month) == {"tp": 300, "fp": 20, "fn": 30, "tn": 500}
    assert (month["recall_by_amount"], month["missed_amount_per_day"]) == approx((30_000 / 120_000, 90_000 / 30))
    assert verdicts(status) == ["breached", "breached"]


def test_an_audit_stands_for_the_unreviewed_posts_though_scores_have_four_bytes(project):
    """The flagged posts sit on the threshold, where a 4-byte 0.9 is under SQL's 0.9."""
    source, at = project.source.create("posts", PREDICTIONS | {"label": "int"}), ago(days=2)
    source.add(50, 0.9, 1, at, "posts").add(10, 0.9, 0, at, "posts")
    source.add(5, 0.2, 1, at, "posts").add(45, 0.2, 0, at, "posts").add(4950, 0.2, None, at, "posts")
    week = status_of(project, "moderation")["windows"]["7d"]
    assert (week["precision"], week["recall"]) == approx((50 / 60, 50 / 550))


def test_each_policy_has_its_own_threshold_and_its_reviewers_majority(project):
    post = {"post_id": "int", "policy": "text"}
    source = project.source.create("policy_scores", post | {"predicted_at": "time", "score": "single"})
    source.create("votes", post | {"violates": "bool", "voted_at": "time"})
    violates, is_fine = (True, True, False), (False, False, True)  # The last vote is the odd one out.
    groups = {
        "hate": [(45, 0.6, violates), (5, 0.7, is_fine), (3, 0.1, violates), (47, 0.1, is_fine), (450, 0.1, ())],
        "spam": [(2, 0.7, violates), (48, 0.7, is_fine), (450, 0.1, ()), (40, 0.9, violates), (10, 0.9, is_fine)],
    }
    for policy, kinds in groups.items():
        scores, votes = [], []
        for copies, score, cast in kinds:
            for _ in range(copies):
                row = {"post_id": len(scores), "policy": policy}
                scores.append(row | {"predicted_at": ago(days=2), "score": score})
                votes += [row | {"violates": vote, "voted_at": ago(hours=40 - turn)} for turn, vote in enumerate(cast)]
        source.insert("policy_scores", scores)
        source.insert("votes", votes)
    week = status_of(project, "policies")["windows"]["7d"]
    hate, spam = (week["segments"]["policy"][policy] for policy in groups)
    assert (hate["precision"], hate["recall"]) == approx((45 / 50, 45 / 75))
    assert (spam["precision"], spam["recall"]) == approx((40 / 50, 40 / 60))
    assert week["recall"] == approx(85 / 135)


def test_a_cancellation_counts_only_for_the_scores_of_the_30_days_before_it(project):
    source = project.source.create("churn_scores", {"customer_id": "int", "predicted_at": "time", "score": "single"})
    source.create("cancellations", {"customer_id": "int", "cancelled_at": "time"})
    first_score = ago(days=58)  # Each customer is scored then, and again a week later.
    # Customers, their score, and the day on which they cancel.
    groups = [(30, 0.4, 20), (10, 0.1, 20), (6, 0.8, 33), (12, 0.1, 55), (9, 0.1, -3), (100, 0.1, None)]
    for position, (customers, score, day) in enumerate(groups):
        ids = [{"customer_id": position * 1000 + number} for number in range(customers)]
        for scored_at in (first_score, first_score + timedelta(7)):
            source.insert("churn_scores", [id_ | {"predicted_at": scored_at, "score": score} for id_ in ids])
        if day:
            source.insert("cancellations", [id_ | {"cancelled_at": first_score + timedelta(day)} for id_ in ids])
    month = status_of(project, "churn")["windows"]["30d"]
    assert counts(month) == {"tp": 2 * 30 + 6, "fp": 6, "fn": 2 * 10, "tn": 2 * (12 + 9 + 100)}
    assert month["f2"] == approx(5 * 66 / (5 * 66 + 4 * 20 + 6)) and not month["provisional"]


def test_labels_come_through_a_foreign_table(project_on, postgresql):
    project, support = project_on("postgresql"), Source(postgresql.new_database())
    payments = Payments(project.source, reviews_in=support)
    payments.add(45, score=0.9, at=ago(hours=3), verdict="fraud")
    payments.add(5, score=0.9, at=ago(hours=3), verdict="legit")
    payments.add(200, score=0.1, at=ago(hours=3))

    reader, there = f"reader_{uuid4().hex}", sa.make_url(support.url)
    support.execute(f"CREATE ROLE {reader} LOGIN", f"GRANT SELECT ON reviews TO {reader}")
    script = re.search(r"```sql\n(.*?)```", PAGE, re.DOTALL)[1].replace("reader", reader)
    address = f"host '{there.host}', port '{there.port}', dbname '{there.database}'"
    script = script.replace("host 'support-db', port '5432', dbname 'support'", address)
    script = script.replace("password 'secret'", "password_required 'false'")  # The test's server asks for none.
    assert address in script
    project.source.execute(script, f"GRANT SELECT ON payments TO {reader}")

    as_reader = sa.make_url(project.source.url).set(username=reader).render_as_string()
    status = status_of(project, "fraud_elsewhere", as_reader)
    assert counts(status["windows"]["24h"]) == {"tp": 45, "fp": 5, "unlabeled": 200}
    advice = project.command("check", "--now", NOW.isoformat()).stdout
    assert "In the database behind support.reviews" in advice and "ON support.reviews" not in advice


def test_a_shadow_model_is_scored_on_the_same_rows(project):
    columns = PREDICTIONS | {"shadow_score": "single", "model_version": "text", "label": "int"}
    source = project.source.create("payments", columns)
    for copies, live, shadow, label in [(6, 0.7, 0.55, 1), (3, 0.6, 0.6, 1), (2, 0.8, 0.5, 0), (9, 0.1, 0.1, 0)]:
        source.add(copies, live, label, table="payments", shadow_score=shadow, model_version="v3")
    assert counts(status_of(project, "live")["windows"]["24h"]) == {"tp": 6, "fp": 2, "fn": 3, "tn": 9}
    assert counts(status_of(project, "shadow")["windows"]["24h"]) == {"tp": 9, "tn": 11}


def test_routing_is_scored_by_class(project):
    source = project.source.create("tickets", {"predicted_at": "time", "routed_to": "text", "resolved_by": "text"})
    routes = {
        ("billing", "billing"): 40,
        ("shipping", "shipping"): 50,
        ("abuse", "abuse"): 30,
        ("billing", "abuse"): 10,
    }
    for (routed_to, resolved_by), copies in routes.items():
        source.add(copies, None, None, table="tickets", routed_to=routed_to, resolved_by=resolved_by)
    week = status_of(project, "routing")["windows"]["7d"]
    assert week["f1_macro"] == approx((80 / 90 + 1 + 60 / 70) / 3)
    assert week["classes"]["abuse"]["recall"] == 0.75


def test_a_rule_engine_flags_what_any_rule_hits(project):
    columns = {"predicted_at": "time", "amount": "decimal", "attempts": "int", "label": "int"}
    source = project.source.create("payments", columns)
    for copies, amount, attempts, label in [
        (4, 900, 1, 1),
        (6, 900, 5, 0),
        (3, 10, 5, 1),
        (2, 800, 4, 1),
        (9, 5, 1, 0),
    ]:
        source.add(copies, None, label, table="payments", amount=amount, attempts=attempts)
    day = status_of(project, "rules_engine")["windows"]["24h"]
    assert counts(day) == {"tp": 7, "fp": 6, "fn": 2, "tn": 9}
    assert day["rules"]["large_amount"]["precision"] == 0.4
