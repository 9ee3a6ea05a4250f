"""Lines two codes up, letting each sector slip a little against its neighbours."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from sidelong.arrays import Array
from sidelong.recognition.template import CELL_BITS, CODE_COLUMNS

SECTORS = 16
MOST_TURN = 32  # columns either way: 45 degrees of head tilt between two pictures
MOST_SLIP = 6  # columns by which a sector may differ from the common turn
MOST_STEP = 2  # and from its neighbour
MOST_LIFT = 1  # rows
# What a step between neighbours costs, in standard deviations of one sector's agreement.
SLIP_COST = 1.0  # for each column, squared
LIFT_COST = 2.5
PAD = MOST_TURN + MOST_SLIP


def _emit_popcount(_typing: Any, _word: Any) -> tuple[Any, Callable[..., Any]]:
    return types.int64(types.uint64), lambda _context, builder, _signature, words: builder.ctpop(words[0])


_popcount: Any = intrinsic(_emit_popcount)


@njit(cache=True, nogil=True)
def _tallies(a: Array, b: Array, sectors: int, first: int, shifts: int, lift: int) -> Array:
    """For each sector, lift and shift: agreeing minus disagreeing bits, and bits compared."""
    width = CODE_COLUMNS // sectors
    tallies = np.zeros((2, sectors, 2 * lift + 1, shifts), np.float32)
    for row in range(2 * lift + 1):
        up, down = np.uint64(max(row - lift, 0) * CELL_BITS), np.uint64(max(lift - row, 0) * CELL_BITS)
        for sector in range(sectors):
            compared, differing = np.zeros(shifts, np.int64), np.zeros(shifts, np.int64)
            for plane in range(a.shape[1]):
                for column in range(sector * width, (sector + 1) * width):
                    bits, mask = (a[0, plane, column] << up) >> down, (a[1, plane, column] << up) >> down
                    if mask:
                        other_bits, other_mask = (
                            b[0, plane, PAD + first + column :],
                            b[1, plane, PAD + first + column :],
                        )
                        for shift in range(shifts):
                            both = mask & other_mask[shift]
                            compared[shift] += _popcount(both)
                            differing[shift] += _popcount(both & (bits ^ other_bits[shift]))
            for shift in range(shifts):
                tallies[0, sector, row, shift] = compared[shift] - 2 * differing[shift]
                tallies[1, sector, row, shift] = compared[shift]
    return tallies


@njit(cache=True, nogil=True, fastmath=True)
def _best_path(tallies: Array, path: Array) -> tuple[float, float]:
    """Viterbi round the iris. Fills `path` with each sector's lift and shift index; returns net agreement and bits."""
    _, sectors, rows, shifts = tallies.shape
    unit = np.sqrt(tallies[1, :, rows // 2, shifts // 2].sum() / sectors + 1)
    slip_cost, lift_cost = np.float32(unit * SLIP_COST), np.float32(unit * LIFT_COST)
    best = np.full((sectors, rows + 2, shifts + 2 * MOST_STEP), -1e9, np.float32)  # with a border that no path takes
    level = np.empty(best.shape[2], np.float32)
    for sector in range(sectors):
        for row in range(rows):
            before, gain, now = best[sector - 1], tallies[0, sector, row], best[sector, row + 1, MOST_STEP:]
            for at in range(len(level)):
                level[at] = (
                    max(before[row + 1, at], max(before[row, at], before[row + 2, at]) - lift_cost) if sector else 0
                )
            for step in range(2 * MOST_STEP + 1):
                cost, reachable = slip_cost * np.float32((step - MOST_STEP) ** 2), level[step:]
                for shift in range(shifts):
                    now[shift] = max(now[shift], reachable[shift] - cost + gain[shift])

    row, at = divmod(best[-1].argmax(), best.shape[2])
    agreement, bits = best[-1, row, at], 0.0
    for sector in range(sectors - 1, -1, -1):
        path[sector, 0], path[sector, 1] = row - 1, at - MOST_STEP
        bits += tallies[1, sector, row - 1, at - MOST_STEP]
        top, from_row, from_at = -np.inf, row, at
        for r in range(row - 1, row + 2):
            for s in range(at - MOST_STEP, at + MOST_STEP + 1):
                value = best[sector - 1, r, s] - lift_cost * abs(r - row) - slip_cost * (s - at) ** 2
                if value > top:
                    top, from_row, from_at = value, r, s
        row, at = from_row, from_at
    return agreement, bits


@njit(cache=True, nogil=True)
def align(a: Array, b: Array, local: bool) -> tuple[float, float, float, Array]:
    """Aligns two arrays of shape (bits and mask, planes, columns).

    Returns agreeing minus disagreeing bits less the cost of bending, the bits compared, the mean turn in columns, and
    for each sector of `a` the rows and columns to add to find it in `b`.
    """
    wrapped = np.concatenate((b[:, :, -PAD:], b, b[:, :, :PAD]), axis=2)
    sectors = SECTORS if local else 1
    path = np.zeros((sectors, 2), np.int64)
    tallies = _tallies(a, wrapped, sectors, -MOST_TURN, 2 * MOST_TURN + 1, 0)
    agreement, bits = _best_path(tallies, path)
    weights = tallies[1, :, 0, MOST_TURN] + 1e-3
    path[:, 1] -= MOST_TURN
    if local:
        first = round((path[:, 1] * weights).sum() / weights.sum()) - MOST_SLIP
        agreement, bits = _best_path(_tallies(a, wrapped, sectors, first, 2 * MOST_SLIP + 1, MOST_LIFT), path)
        path[:, 0] -= MOST_LIFT
        path[:, 1] += first
    return agreement, bits, (path[:, 1] * weights).sum() / weights.sum(), path
