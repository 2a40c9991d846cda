"""What the CPU that Numba compiles for can do."""

from numba.core import codegen, config

_CHOSEN = vars(config)["CPU_FEATURES"]  # NUMBA_CPU_FEATURES, if set
_FEATURES = set((codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(","))

# A line is one cache line of numbers. A strip is as wide as lets six running sums stay in registers.
LINE_BYTES = 64
STRIP_BYTES = 256 if "+avx512bw" in _FEATURES else 64

# Whether one instruction multiplies and adds pairs of 16-bit integers, at twice float32's rate.
HAS_PAIR_PRODUCTS = "+avx2" in _FEATURES
