"""95% bootstrap intervals. Subjects are resampled, as people are independent and their pairs are not."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from sidelong.arrays import Array
from sidelong.evaluation.metrics import equal_error_rate
from sidelong.evaluation.pairs import Pairs

RESAMPLES = 200
MAX_RESAMPLED_IMPOSTORS = 100_000
Interval = list[float] | None


@lru_cache(1)
def resampled_subjects(count: int) -> Array:
    """Returns how often each subject is drawn in each resample. Seeded, so that systems share resamples."""
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)


def percentile_interval(values: Array) -> Interval:
    known = values[~np.isnan(values)]
    return np.quantile(known, [0.025, 0.975]).tolist() if len(known) else None


def tally(labels: Array, pairs: Pairs) -> csr_array:
    """How many pairs there are between each two labels, in the upper triangle. `labels` numbers the rows."""
    first, second, count = labels[pairs.first], labels[pairs.second], int(labels.max()) + 1
    return csr_array((np.ones(len(pairs)), (np.minimum(first, second), np.maximum(first, second))), (count, count))


def _rule_of_three(pairs: Pairs) -> float:
    """Returns the highest rate at which, with 5% probability, no eye or pair of eyes here would show an error."""
    return float(1 - 0.05 ** (1 / tally(pairs.eyes, pairs).nnz))


def _widened(resampled: Array, pairs: Pairs) -> Interval:
    """Widens a bootstrap interval by the rule of three, as with no errors it would be 0 to 0."""
    interval, unseen = percentile_interval(resampled), _rule_of_three(pairs)
    return interval and [min(interval[0], 1 - unseen), max(interval[1], unseen)]


def share_interval(pairs: Pairs, chosen: Array) -> Interval:
    """Returns the interval of the fraction of pairs that are chosen."""
    if not len(pairs):
        return None
    drawn = resampled_subjects(int(pairs.subjects.max()) + 1)

    def weighted(counts: csr_array) -> Array:
        # A subject drawn n times has their own pairs n times, and pairs with one drawn m times n * m times.
        return np.asarray((drawn @ counts * drawn).sum(1) - (drawn * (drawn - 1)) @ counts.diagonal())

    part, whole = (weighted(tally(pairs.subjects, some)) for some in (pairs.where(chosen), pairs))
    return _widened(part[whole > 0] / whole[whole > 0], pairs)


def _segments(pairs: Pairs) -> Array:
    """Numbers sorted pairs by the straight segment of the DET curve that each lies on."""
    tie = np.cumsum(np.diff(pairs.distance, prepend=pairs.distance[0]) > 0)
    share = np.bincount(tie, pairs.genuine) / np.bincount(tie)  # of genuine pairs, at each distance
    return np.asarray(np.cumsum(np.diff(share, prepend=share[0]) != 0)[tie])


def _resampled_eers(pairs: Pairs) -> Array:
    """Returns each resample's EER, or NaN if it lacks genuine or impostor pairs."""
    pairs = pairs.where(pairs.genuine | pairs.impostor)
    # Far impostors only add to the total, so a large set's are thinned and weighted up. Near ones are all kept.
    step = int((~pairs.genuine).sum()) // MAX_RESAMPLED_IMPOSTORS + 1
    order = np.argsort(pairs.distance, kind="stable")
    exact = pairs.genuine[order] | (np.cumsum(~pairs.genuine[order]) <= MAX_RESAMPLED_IMPOSTORS // 4)
    chosen = exact | (np.arange(len(order)) % step == 0)
    kept, multiplicity = pairs.where(order[chosen]), np.where(exact[chosen], 1, step)
    # Pairs of one kind, between the same two people and on one straight segment of the curve, count as one.
    count, segment = int(pairs.subjects.max()) + 1, _segments(kept)
    shape = segment[-1] + 1, 2, count, count
    keys = np.ravel_multi_index((segment, kept.genuine, kept.subjects[kept.first], kept.subjects[kept.second]), shape)
    keys, merged = np.unique(keys, return_inverse=True)
    (segment, kind, first, second), multiplicity = np.unravel_index(keys, shape), np.bincount(merged, multiplicity)
    eers = np.full(RESAMPLES, np.nan)
    for number, drawn in enumerate(resampled_subjects(count)):
        weight = multiplicity * drawn[first] * np.where(first == second, 1, drawn[second])
        impostor, genuine = np.bincount(2 * segment + 2 + kind, weight, 2 * shape[0] + 2).reshape(-1, 2).cumsum(0).T
        if genuine[-1] and impostor[-1]:
            eers[number] = equal_error_rate(impostor / impostor[-1], 1 - genuine / genuine[-1])
    return eers


def eer_interval(pairs: Pairs) -> Interval:
    return _widened(_resampled_eers(pairs), pairs.where(pairs.genuine)) if pairs.measurable else None


def eer_difference_interval(one: Pairs, other: Pairs) -> Interval:
    """Returns the paired interval of the first EER minus the second, over the same pairs."""
    interval = percentile_interval(_resampled_eers(one) - _resampled_eers(other))
    if interval and interval[0] == interval[1]:  # no subject tells them apart, as when neither errs
        unseen = _rule_of_three(one.where(one.genuine))
        return [max(interval[0] - unseen, -1), min(interval[1] + unseen, 1)]
    return interval
