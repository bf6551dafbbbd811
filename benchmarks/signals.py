"""How quiet and how quick the signals are, on simulated traffic.

Rows are simulated by the step of five minutes, and go through the product's own measures, follower and verdicts.
Each run has 35 healthy days behind it.

    python -m benchmarks.signals [--years 3] [--faults 40] [-k TEXT]
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from monitor.alerting.signals import verdicts
from monitor.results.alerts import AlertName
from monitor.results.status import Verdict
from monitor.signals.follower import Follower, Habits
from monitor.signals.series import DAY, HOUR, WEEK, Series
from monitor.signals.signal import Labels, signals_of

START, PAST = 2922 * WEEK + 4 * DAY, 5 * WEEK  # A Monday at 00:00.
QUANTILES = np.array([0.25, 0.5, 0.75, 0.9, 0.975])  # The product's coarse bins. The last one is flagged.
THRESHOLD, LOG_ODDS_SPREAD = 0.5, 1.6
TRAFFIC, OUTPUT, LABELS = AlertName.TRAFFIC_DROPPED, AlertName.OUTPUT_SHIFTED, AlertName.LABELS_STALLED
normal_share = np.vectorize(NormalDist().cdf)
EDGES = np.array([NormalDist().inv_cdf(share) for share in QUANTILES])


@dataclass(frozen=True)
class Traffic:
    daily: int
    rhythm: bool = False
    """Four times the rows by day as by night, half as many at weekends, and a third more flagged at night."""
    idle_nights: bool = False
    bursts: bool = False
    """1% of events are ten like rows, and twice a week an hour has five times the rows."""
    growth: bool = False
    """It triples in a year."""
    nightly_load: bool = False
    """Each day's rows and labels land between 01:00 and 03:00 on the next."""
    batch: int = 0
    """Steps between batches, each of which starts up to an hour late, or a third of that time."""
    wander: bool = False
    """Each day's volume varies by 15%, each hour's by 10%, and each day's flag rate by 7%."""


def rates(traffic, steps, random):
    """Each step's expected rows, and the shift of its scores in standard deviations."""
    step = np.arange(steps)
    hour, weekday = step / HOUR % 24, step // DAY % 7
    rate, shift = np.full(steps, traffic.daily / DAY), np.zeros(steps)
    if traffic.rhythm:
        wave = np.sin(2 * np.pi * (hour - 8) / 24)
        rate, shift = rate * (1 + 0.6 * wave) * np.where(weekday >= 5, 0.58, 1.17), -0.06 * wave
    if traffic.idle_nights:
        opens = 8 + random.normal(0, 0.2, steps // DAY + 1)[step // DAY]
        rate = rate * 3.36 * ((hour >= opens) & (hour < opens + 10) & (weekday < 5))
    if traffic.bursts:
        rate = rate * np.where(random.random(steps // HOUR + 1) < 2 / 168, 5, 1)[step // HOUR]
    if traffic.growth:
        rate = rate * 3 ** (step / DAY / 365)
    if traffic.wander:
        by_day, by_hour = random.normal(0, 1, (2, steps // DAY + 1)), random.normal(0, 0.1, steps // HOUR + 1)
        rate = rate * np.exp(0.15 * by_day[0][step // DAY] + by_hour[step // HOUR])
        shift = shift + 0.03 * by_day[1][step // DAY]
    if traffic.batch:
        starts = np.arange(2 * HOUR, steps, traffic.batch)
        starts += random.integers(0, min(HOUR, traffic.batch // 3), len(starts))
        rate = rate * traffic.batch * np.isin(step, starts)
    return rate, shift


def edges_after_scaling(factor):
    """Where the bins' edges lie among the unchanged scores, in standard deviations, once scores are multiplied."""
    scores = (1 / (1 + np.exp(-LOG_ODDS_SPREAD * (EDGES - EDGES[-1]))) / factor).clip(max=1 - 1e-12)
    return np.log(scores / (1 - scores)) / LOG_ODDS_SPREAD + EDGES[-1]


def simulate(traffic, days, random, fault=None, at=None):
    """Rows by coarse bin, and each source's labels by side, as [step, cell]."""
    steps = PAST + int(days * DAY)
    (rate, shift), is_faulty = rates(traffic, steps, random), np.arange(steps) >= (at or steps)
    edges = np.where((is_faulty & (fault == "scores fall by 40%"))[:, None], edges_after_scaling(0.6), EDGES)
    grid = np.linspace(-6, 6, 2401)
    shares = np.diff(np.interp(edges - shift[:, None], grid, normal_share(grid)), prepend=0, append=1)
    expected = shares * (rate * ~(is_faulty & (fault == "predictions stop")))[:, None]
    rows = random.poisson(expected)
    if traffic.bursts:
        rows = random.poisson(expected * 0.99 / 1.09) + 10 * random.poisson(expected * 0.01 / 1.09)
    flagged = rows[:, -1] * ~(is_faulty & (fault == "the model stops flagging"))
    sides = np.stack([rows.sum(1) - flagged, flagged], axis=1)

    waiting, reviews = random.binomial(sides, 0.9), np.zeros_like(sides)
    for delay in range(15):  # A third of those that wait come in each step.
        came = random.binomial(waiting, 1 / 3)
        waiting, reviews = waiting - came, reviews + np.roll(came, delay, axis=0)
    reviews *= ~(is_faulty & (fault == "prompt labels stop"))[:, None]
    feed = random.poisson(np.full((steps, 2), 10 / DAY)) * ~(is_faulty & (fault == "the feed stops"))[:, None]
    return rows, sides, {"reviews": (reviews, 2), "chargebacks": (feed, 20 * DAY)}


def looks(traffic, steps, random):
    """When the monitor looks, and up to which step rows have landed then. Nothing changes between a load's looks."""
    if not traffic.nightly_load:
        return [(steps, steps)]
    lands = [(day + int(random.integers(HOUR, 3 * HOUR)), day) for day in range(PAST + DAY, steps, DAY)]
    return [(PAST + 14 * HOUR, PAST), *(one for at, day in lands for one in ((at - 1, day - DAY), (at, day)))]


def alerts(traffic, days, seed, fault=None):
    """Each alert that fired, as (name, is critical, hours after the fault)."""
    random = np.random.default_rng(seed)
    at = fault and PAST + (2 * HOUR if traffic.batch else int(random.integers(0, DAY)))
    rows, sides, sources = simulate(traffic, days, random, fault, at)
    moments = looks(traffic, len(rows), random)
    began = START + (moments[0][0] if traffic.nightly_load else 0)
    follower, before, last, said = Follower(Habits(began=began), {}), {}, None, {}
    for now, landed in moments:
        first = 0 if last is None else max(now - 6 * WEEK, 0) // DAY * DAY

        def series(counts, first=first, now=now, landed=landed):
            return Series(
                START + first, counts[first : now + 1] * (np.arange(len(counts))[first : now + 1, None] < landed)
            )

        labels = {name: Labels(series(came), series(came * delay)) for name, (came, delay) in sources.items()}
        seen = {None: series(np.pad(sides, ((0, 0), (0, 1)))), **{name: one.came for name, one in labels.items()}}
        for source in before:
            follower.note_landing(before[source], seen[source], source=source, looked_at=last, now=START + now)
        signals = [
            follower.follow(one, now=START + now)
            for one in signals_of(seen[None], series(rows), labels, multiclass=False, restarts=())
        ]
        steps = np.array([START + now]) if traffic.nightly_load else START + np.arange(PAST, now)
        for key in {(one.alert, one.source) for one in signals}:
            own = [one for one in signals if (one.alert, one.source) == key]
            for is_critical, verdict in enumerate(verdicts(own, steps, began=began, may_page=True)):
                said.setdefault((*key, is_critical), []).extend(zip(steps.tolist(), verdict.tolist(), strict=True))
        before, last = seen, START + now
    fired = []
    for (name, _, is_critical), course in said.items():
        is_firing = False
        for step, verdict in course:
            if verdict == Verdict.BREACHED and not is_firing:
                fired.append((name, bool(is_critical), (step - START - (at or 0)) / HOUR))
            is_firing = verdict == Verdict.BREACHED or (is_firing and verdict == Verdict.NONE)
    return fired


KINDS = {
    "steady": Traffic(0),
    "daily and weekly rhythm": Traffic(0, rhythm=True),
    "idle nights and weekends": Traffic(0, idle_nights=True),
    "bursts": Traffic(0, bursts=True),
    "steady growth": Traffic(0, growth=True),
    "nightly loads": Traffic(0, rhythm=True, nightly_load=True),
    "hourly batches": Traffic(0, batch=HOUR),
    "nightly batches": Traffic(0, batch=DAY),
    "weekly batches": Traffic(0, batch=WEEK),
    "rhythm, bursts, growth and wander together": Traffic(0, rhythm=True, bursts=True, growth=True, wander=True),
}
VOLUMES = (100, 1000, 10_000, 1_000_000)
STEADY, REAL = Traffic(10_000), Traffic(10_000, rhythm=True, bursts=True, wander=True)
FAULTS = {
    "scores fall by 40%": (OUTPUT, False, 2),
    "predictions stop": (TRAFFIC, True, 2),
    "prompt labels stop": (LABELS, False, 2),
    "the model stops flagging": (OUTPUT, True, 3),
    "the feed stops": (LABELS, False, 5),
}


def hours_to_see(traffic, fault, seed):
    name, must_page, days = FAULTS[fault]
    found = alerts(traffic, days, seed, fault)
    return min(
        (hours for one, pages, hours in found if one is name and pages >= must_page and hours > 0), default=np.inf
    )


def show(header, rows):
    for row in (header, ["---"] * len(header), *rows):  # As Markdown, for docs/early.md.
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--years", type=int, default=3, help="for each cell")
    parser.add_argument("--faults", type=int, default=40, help="for each cell")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("-k", default="", help="only the rows whose name contains this")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:

        def quiet(traffic):
            runs = pool.map(
                alerts, *zip(*((traffic, 365, (options.seed, year)) for year in range(options.years)), strict=True)
            )
            found = [one for run in runs for one in run]
            kinds = Counter(name.removeprefix("Classifier") for name, _, _ in found)
            critical = sum(pages for _, pages, _ in found)
            return f"{len(found) / options.years:.1f} / {critical / options.years:.1f}" + (
                f" {dict(kinds)}" if options.k else ""
            )

        def quick(traffic, fault):
            seeds = [(options.seed, seed) for seed in range(options.faults)]
            hours = sorted(pool.map(hours_to_see, [traffic] * len(seeds), [fault] * len(seeds), seeds))
            return f"{hours[len(hours) // 2]:.2f} / {hours[int(len(hours) * 0.9)]:.2f}"

        if options.years:
            kinds = {name: one for name, one in KINDS.items() if options.k in name or options.k == "all"}
            rows = [[name, *(quiet(replace(one, daily=daily)) for daily in VOLUMES)] for name, one in kinds.items()]
            show(["false signals a year: all / critical", *(f"{daily:,} a day" for daily in VOLUMES)], rows)
        if options.faults:
            rows = [[fault, quick(STEADY, fault), quick(REAL, fault)] for fault in FAULTS]
            rows.append(
                [
                    "a weekly batch is missed",
                    *(quick(replace(one, batch=WEEK), "predictions stop") for one in (STEADY, REAL)),
                ]
            )
            show(["hours until it is seen: median / 9 in 10", "steady", "with rhythm, bursts and wander"], rows)


if __name__ == "__main__":
    main()
