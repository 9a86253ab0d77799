"""How a caller names subjects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

type Subject = str | int | float | np.generic
type Subjects = Subject | Sequence[Subject] | np.ndarray | pd.Series | pd.Index
type Among = Subjects  # or a group's name: "all", "touched", "treated" or "untreated"
