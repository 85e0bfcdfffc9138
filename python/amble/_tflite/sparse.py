"""Unpacks the weights that a TFLite file stores without their zeros."""

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from amble._device import Array


def _integers(kind: int, table: Any) -> Array:
    return np.asarray(schema.SparseIndexVectorCreator(kind, table).values, np.int64)


def densified(sparsity: Any, stored: Array, shape: tuple[int, ...]) -> Array:
    """The elements are the leaves of a tree that has a level for each axis, and then one for each
    axis of a block. A level is dense, or lists the children that each of its parents has."""
    order = sparsity.TraversalOrderAsNumpy().tolist()
    if len(order) > 2 * len(shape):
        raise ValueError("more levels than axes and blocks")
    places = np.zeros((len(shape), 1), np.int64)  # By axis, for each node of the level.
    for number, axis in enumerate(order):
        level = sparsity.DimMetadata(number)
        if level.Format() == schema.DimensionType.DENSE:
            counts = np.full(places.shape[1], level.DenseSize())
            children = None
        else:
            counts = np.diff(_integers(level.ArraySegmentsType(), level.ArraySegments()))
            children = _integers(level.ArrayIndicesType(), level.ArrayIndices())
        if counts.sum() > math.prod(shape):
            raise ValueError("more elements than the tensor has")
        if children is None:
            children = np.tile(np.arange(level.DenseSize()), places.shape[1])
        places = np.repeat(places, counts, axis=1)
        if axis >= len(shape):
            axis = sparsity.BlockMap(axis - len(shape))
            places[axis] *= level.DenseSize()
        places[axis] += children
    dense = np.zeros(shape, stored.dtype)
    dense[tuple(places)] = stored
    return dense
