"""Lines two codes up, letting each sector slip a little against its neighbours."""

import numpy as np
from numba import njit

from sidelong.arrays import Array
from sidelong.recognition.popcount import RUN, agreement
from sidelong.recognition.template import CELL_BITS, CODE_COLUMNS

SECTORS = 16
MOST_TURN = 32  # columns either way: 45 degrees of head tilt between two pictures
MOST_SLIP = 6  # columns by which a sector may differ from the common turn
MOST_STEP = 2  # and from its neighbour
MOST_LIFT = 1  # rows
# What a step between neighbours costs, in standard deviations of one sector's agreement.
SLIP_COST = 1.0  # for each column, squared
LIFT_COST = 2.5

PLANES = RUN * SECTORS // CODE_COLUMNS  # so that a sector is one run of words
PAD = MOST_TURN + MOST_SLIP
START, MASK = PAD * PLANES, (CODE_COLUMNS + 2 * PAD) * PLANES  # in a laid-out code: column 0, and a word's mask
TURNS, SLIPS, LIFTS = 2 * MOST_TURN + 1, 2 * MOST_SLIP + 1, 2 * MOST_LIFT + 1
# The search's tables have a row for each lift and a border all round, which no path takes.
WIDE, NARROW, NOWHERE = TURNS + 2 * MOST_STEP, SLIPS + 2 * MOST_STEP, np.float32(-1e9)


def laid_out(words: Array) -> Array:
    """From (..., bits and mask, planes, columns) to what `align` takes: column by column, wrapped at both ends."""
    flat = np.zeros((*words.shape[:-2], CODE_COLUMNS + 2 * PAD, PLANES), np.uint64)
    for plane in range(words.shape[-2]):
        flat[..., PAD:-PAD, plane] = words[..., plane, :]
    flat[..., :PAD, :], flat[..., -PAD:, :] = flat[..., -2 * PAD : -PAD, :], flat[..., PAD : 2 * PAD, :]
    return flat.reshape(*words.shape[:-3], 2 * MASK)


@njit(cache=True, nogil=True)
def workspace() -> tuple[Array, Array, Array, Array, Array]:
    return (
        np.zeros((LIFTS, 2 * MASK), np.uint64),
        np.zeros((SECTORS, WIDE), np.float32),
        np.full((SECTORS, 3, WIDE), NOWHERE),
        np.full((SECTORS, LIFTS + 2, NARROW), NOWHERE),
        np.zeros((SECTORS, 2), np.int64),
    )


@njit(inline="always")
def _compared(a: Array, lift: int, b: Array, sector: int, shift: int) -> int:
    at = MASK + START + sector * RUN  # two masks, each taken as its own bits, agree wherever both are set
    return np.int64(agreement(a, lift * 2 * MASK + at, b, at + shift * PLANES, 0))  # type: ignore[return-value]


@njit(inline="always")
def _best_path(best: Array, bits: int, path: Array) -> float:
    """Viterbi round the iris. `best` holds each place's agreement; `path` gets each sector's row and column in it."""
    sectors, rows, columns = best.shape
    unit = np.sqrt(bits / sectors + 1)
    slip_cost, lift_cost = np.float32(unit * SLIP_COST), np.float32(unit * LIFT_COST)
    for sector in range(1, sectors):
        for row in range(1, rows - 1):
            for column in range(columns - 2 * MOST_STEP):
                top = NOWHERE
                for step in range(2 * MOST_STEP + 1):
                    at = np.uint64(column + step)
                    beside = max(best[sector - 1, row - 1, at], best[sector - 1, row + 1, at]) - lift_cost
                    top = max(
                        top, max(best[sector - 1, row, at], beside) - slip_cost * np.float32((step - MOST_STEP) ** 2)
                    )
                best[sector, row, np.uint64(column + MOST_STEP)] += top

    row, column = divmod(best[-1].argmax(), columns)
    total = best[-1, row, column]
    for sector in range(sectors - 1, -1, -1):
        path[sector, 0], path[sector, 1] = row - 1, column - MOST_STEP
        top, from_row, from_column = NOWHERE, row, column
        for r in range(row - 1, row + 2):
            for c in range(column - MOST_STEP, column + MOST_STEP + 1):
                value = (
                    best[sector - 1, r, c]
                    - lift_cost * np.float32(abs(r - row))
                    - slip_cost * np.float32((c - column) ** 2)
                )
                if value > top:
                    top, from_row, from_column = value, r, c
        row, column = from_row, from_column
    return total


@njit(cache=True, nogil=True, fastmath=True)
def align(a: Array, b: Array, local: bool, space: tuple[Array, ...]) -> tuple[float, int, float]:
    """Aligns two laid-out codes.

    Returns agreeing minus disagreeing bits less the cost of bending, the bits compared, and the mean turn in columns.
    The last array of the `workspace` then holds, for each sector of `a`, the rows and columns to add to find it in `b`.
    """
    lifted, level, wide, narrow, path = space
    for lift in range(LIFTS):
        up, down = np.uint64(max(lift - MOST_LIFT, 0) * CELL_BITS), np.uint64(max(MOST_LIFT - lift, 0) * CELL_BITS)
        for word in range(2 * MASK):
            lifted[lift, word] = (a[word] << up) >> down
    unturned = 0
    for sector in range(SECTORS):
        at = START + sector * RUN
        shown = np.uint64(0)
        for word in range(RUN):
            shown |= a[np.uint64(MASK + at + word)]
        for turn in range(TURNS):
            level[sector, turn] = agreement(a, at, b, at + (turn - MOST_TURN) * PLANES, MASK) if shown else 0
        level[sector, TURNS] = _compared(lifted, MOST_LIFT, b, sector, 0)  # the sector's weight in the mean turn
        unturned += int(level[sector, TURNS])

    if local:
        for sector in range(SECTORS):
            for turn in range(TURNS):
                wide[sector, 1, MOST_STEP + turn] = level[sector, turn]
        _best_path(wide, unturned, path)
        first, centred = round(_mean_turn(path, level)) - MOST_TURN - MOST_SLIP, 0
        for sector in range(SECTORS):
            at = START + sector * RUN
            centred += _compared(lifted, MOST_LIFT, b, sector, first + MOST_SLIP)
            for lift in range(LIFTS):
                for slip in range(SLIPS):
                    if lift == MOST_LIFT and abs(first + slip) <= MOST_TURN:
                        net = level[sector, first + slip + MOST_TURN]
                    else:
                        net = np.float32(agreement(lifted, lift * 2 * MASK + at, b, at + (first + slip) * PLANES, MASK))
                    narrow[sector, lift + 1, MOST_STEP + slip] = net
        total = _best_path(narrow, centred, path)
    else:
        first, total = -MOST_TURN, -np.inf
        for turn in range(TURNS):
            whole = level[:, turn].sum()
            if whole > total:
                total = whole
                for sector in range(SECTORS):
                    path[sector, 0], path[sector, 1] = MOST_LIFT, turn

    bits = 0
    for sector in range(SECTORS):
        bits += _compared(lifted, path[sector, 0], b, sector, first + path[sector, 1])
        path[sector, 0], path[sector, 1] = path[sector, 0] - MOST_LIFT, path[sector, 1] + first
    return total, bits, _mean_turn(path, level)


@njit(inline="always")
def _mean_turn(path: Array, level: Array) -> float:
    turns = weights = 0.0
    for sector in range(SECTORS):
        turns, weights = turns + path[sector, 1] * (level[sector, TURNS] + 1e-3), weights + level[sector, TURNS] + 1e-3
    return turns / weights


def aligned(a: Array, b: Array, local: bool = True) -> tuple[float, int, Array]:
    """Agreement, bits and path, as `align` gives them, for the `words` of two codes."""
    total, bits, _ = align(laid_out(a), laid_out(b), local, space := workspace())
    return total, bits, space[-1]
