"""Types for the code that runs on NumPy's arrays and, traced, on JAX's."""

from collections.abc import Mapping

import jax
import numpy as np

type Array = jax.Array | np.ndarray
type Arrays = Mapping[str, Array]  # by the name of a sample site
