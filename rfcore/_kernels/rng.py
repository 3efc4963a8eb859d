"""Random numbers. The state is one 64-bit integer, so a seed reproduces every draw."""

import numpy as np
from numba import int64, uint64

from .jit import jit_inline

RngState = np.uint64

# Keys of the generators that a tree spawns.
SAMPLE_KEY, LEVELS_KEY, ROOT_KEY, SHUFFLE_KEY = range(4)
# A node spawns with keys LEFT and RIGHT for its children, and this + feature for random cuts.
FIRST_RANDOM_CUT_KEY = 2


@jit_inline
def spawn(rng: RngState, key: int) -> RngState:
    """Derive an independent generator for `key` (SplitMix64's hash)."""
    bits = uint64(rng) + uint64(key + 1) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@jit_inline
def randint(rng: RngState, bound: int) -> tuple[RngState, int]:
    """Return the next state and an integer in [0, bound) (Knuth's 64-bit LCG)."""
    rng = rng * uint64(6364136223846793005) + uint64(1442695040888963407)
    return rng, int64((rng >> uint64(32)) * uint64(bound) >> uint64(32))


@jit_inline
def uniform(rng: RngState) -> float:
    """Map the state to a float in [0, 1)."""
    return (rng >> uint64(11)) * 2.0**-53
