"""2**x on a vector, to the precision of its type: 2**round(x) from bits, times a polynomial in the rest."""

from math import factorial, log
from typing import Any

from llvmlite import ir

from widemargin.runtime.simd import call, constant, intrinsic, lanewise, larger


def _coefficients(degree: int) -> list[float]:
    """Taylor's series of 2**x, with its tail folded back in so as to spread the error over [-1/2, 1/2]."""
    from numpy.polynomial import Chebyshev, Polynomial

    series = [log(2) ** k / factorial(k) for k in range(1, degree + 5)]  # of (2**x - 1) / x, so that 2**0 is 1
    tail = Polynomial([0] * degree + series[degree:]).convert(domain=[-0.5, 0.5], kind=Chebyshev)
    folded: Any = Polynomial(series[:degree]) + tail.truncate(degree).convert(kind=Polynomial)
    return [1.0, *folded.coef.tolist()]


def _emit(builder: Any, x: Any) -> Any:
    # The floor keeps results, and their products with weights, clear of slow subnormal numbers.
    bits, mantissa, degree, floor = (32, 23, 6, -60.0) if x.type.element == ir.FloatType() else (64, 52, 11, -800.0)
    integers, rounder = ir.VectorType(ir.IntType(bits), x.type.count), constant(x.type, 1.5 * 2.0**mantissa)
    x = larger(builder, x, constant(x.type, floor))
    shifted = builder.bitcast(builder.fadd(x, rounder), integers)
    rest = builder.fsub(x, call(builder, "rint", x))
    *lower, value = (constant(x.type, c) for c in _coefficients(degree))
    for coefficient in reversed(lower):
        value = call(builder, "fmuladd", value, rest, coefficient)
    exponent = builder.shl(shifted, constant(integers, mantissa))
    return builder.bitcast(builder.add(builder.bitcast(value, integers), exponent), x.type)


@intrinsic
def exp2(_: Any, vector: Any) -> Any:
    """For exponents up to 100. NaN counts as minus infinity."""
    return lanewise(_emit, vector)
