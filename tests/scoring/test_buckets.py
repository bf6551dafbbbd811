import numpy as np

from monitor.scoring.arrays import rounded
from monitor.scoring.buckets import MinuteBuckets, entries_of


def test_sums_follow_replacements_as_a_dense_array_would():
    random, buckets, dense, stored = np.random.default_rng(0), MinuteBuckets(), np.zeros((6000, 7)), {}
    for _ in range(200):
        start = int(random.integers(0, 5999))
        end = min(start + int(random.choice([1, 1, 70, 3000])), 6000)
        minute, cell = random.integers(start, end, 3 * (end - start)), random.integers(0, 7, 3 * (end - start))
        value = random.integers(0, 3, len(cell)) * random.integers(0, 2)
        dense[start:end] = 0
        np.add.at(dense, (minute, cell), value)
        stored |= buckets.replace([(start, end)], entries_of(minute, cell, value))
        first, last = sorted(random.integers(0, 6000, 2).tolist())
        assert (buckets.total(first, last, size=7) == dense[first:last].sum(0)).all()
    stored |= buckets.keep(1001, 5001)

    reloaded = MinuteBuckets()
    for minute in sorted(stored):
        reloaded.load(minute, stored[minute])
    assert (reloaded.total(0, 6000, size=7) == dense[1001:5001].sum(0)).all()
    by_minute = {minute: total for minute in range(1001, 5001) if (total := dense[minute, :3].sum())}
    assert buckets.by_minute(0, 6000, among=lambda flat: flat < 3) == by_minute


def test_the_order_in_which_cents_were_added_does_not_show():
    random = np.random.default_rng(0)
    squares = (random.integers(1, 60_000, (500, 400)) / 100) ** 2
    forwards, backwards = (rounded(order.cumsum(1)[:, -1]) for order in (squares, squares[:, ::-1]))
    assert forwards.tolist() == backwards.tolist()
