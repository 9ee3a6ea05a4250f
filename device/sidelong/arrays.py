"""The array type used in annotations. Shapes and units are given where each array is declared."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
