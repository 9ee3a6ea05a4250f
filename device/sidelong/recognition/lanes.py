"""The two inner steps of the coarse search, for numba kernels, in LLVM's portable vector instructions.

numba widens all arithmetic to 64 bits, which makes the plain loops four times slower. Arrays must be contiguous,
places in them are counted flat, and bounds are not checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sidelong.recognition.popcount import require_contiguous

LANES = 16  # sketches that are scored side by side
RINGS = 8
TURNS_AT_ONCE = 3  # their sums just fit in AVX2's registers
BYTES, SHORTS, FLOATS = (ir.VectorType(kind, LANES) for kind in (ir.IntType(8), ir.IntType(16), ir.FloatType()))
Emitter = tuple[Any, Callable[..., Any]]


class _Place:
    """An array, from some element on."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any, start: Any = None) -> None:
        data = context.make_array(kind)(context, builder, array).data
        self._builder, self._start = builder, data if start is None else builder.gep(data, [start])

    def _at(self, offset: Any) -> Any:
        return self._builder.gep(self._start, [ir.IntType(64)(offset) if isinstance(offset, int) else offset])

    def vector(self, offset: Any, kind: Any) -> Any:
        return self._builder.load(self._builder.bitcast(self._at(offset), kind.as_pointer()), align=1)

    def in_every_lane(self, offset: Any, kind: Any) -> Any:
        one = self._builder.insert_element(kind(None), self._builder.load(self._at(offset)), ir.IntType(32)(0))
        return self._builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))

    def store(self, offset: int, vector: Any) -> None:
        self._builder.store(vector, self._builder.bitcast(self._at(offset), vector.type.as_pointer()), align=1)


def _emit_multiply_rings(_typing: Any, sketches: Any, a: Any, probe: Any, b: Any, products: Any, c: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        theirs, ours, out = (_Place(context, builder, signature.args[i], *given[i : i + 2]) for i in (0, 2, 4))
        real = imaginary = SHORTS(None)
        for ring in range(RINGS):
            packed = builder.sext(theirs.vector(ring * LANES, BYTES), SHORTS)
            u, v = builder.ashr(packed, SHORTS(4)), builder.ashr(builder.shl(packed, SHORTS(12)), SHORTS(12))
            x, y = (ours.in_every_lane(2 * ring + part, SHORTS) for part in (0, 1))
            real = builder.add(real, builder.add(builder.mul(x, u), builder.mul(y, v)))
            imaginary = builder.add(imaginary, builder.sub(builder.mul(y, u), builder.mul(x, v)))
        out.store(0, builder.sitofp(real, FLOATS))
        out.store(LANES, builder.sitofp(imaginary, FLOATS))

    require_contiguous(sketches, probe, products)
    return types.void(sketches, types.int64, probe, types.int64, products, types.int64), emit


def _emit_raise_to_turns(_typing: Any, products: Any, swings: Any, a: Any, waves: Any, scores: Any, b: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def call(name: str, *vectors: Any) -> Any:
            kind = ir.FunctionType(FLOATS, [FLOATS] * len(vectors))
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), vectors
            )

        sums = [cgutils.alloca_once_value(builder, FLOATS(None)) for _ in range(2 * TURNS_AT_ONCE)]
        with cgutils.for_range(builder, given[3]) as loop:
            wave, whole = loop.index, loop.index.type
            parts = _Place(context, builder, products, given[0], builder.mul(wave, whole(2 * LANES)))
            swing = _Place(
                context, builder, swings, given[1], builder.add(given[2], builder.mul(wave, whole(len(sums))))
            )
            for k, total in enumerate(sums):
                part = parts.vector(k % 2 * LANES, FLOATS)
                builder.store(call("fmuladd", swing.in_every_lane(k, FLOATS), part, builder.load(total)), total)
        out = _Place(context, builder, scores, *given[4:])
        best = out.vector(0, FLOATS)
        for even, odd in zip(sums[::2], sums[1::2], strict=True):
            best = call("maxnum", best, builder.fadd(builder.load(even), call("fabs", builder.load(odd))))
        out.store(0, best)

    require_contiguous(products, swings, scores)
    return types.void(products, swings, types.int64, types.int64, scores, types.int64), emit


# multiply_rings(sketches, at, probe, at, products, at): for one wave, the probe times each lane's conjugate, summed
# over the rings. It writes LANES real parts, then LANES imaginary ones.
multiply_rings: Any = intrinsic(_emit_multiply_rings)
# raise_to_turns(products, swings, at, waves, scores, at): sums the waves at TURNS_AT_ONCE turns and their opposites,
# and keeps each lane's best. `swings` holds a cosine and a sine for each wave and turn.
raise_to_turns: Any = intrinsic(_emit_raise_to_turns)
