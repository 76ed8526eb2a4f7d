"""Names for the kinds of array, for annotations."""

import numpy as np
from numpy.typing import NDArray

type Bools = NDArray[np.bool_]
type Bytes = NDArray[np.uint8]
type Complexes = NDArray[np.complex128]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
