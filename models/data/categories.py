"""Recoding covariates from one set of columns to another, by the names of columns and categories."""

from collections.abc import Sequence

import numpy as np

from tempocast.models.data.series import Column, Floats


def recode(values: Floats, source: Sequence[Column], target: Sequence[Column]) -> Floats:
    """(time, source column) -> (time, target column).

    A column is blank if the source lacks it, or has numbers for its categories or the reverse. A category that the
    target lacks gets the column's spare code.
    """
    if source == target:
        return values
    recoded = np.full((len(values), len(target)), np.nan)
    places = {column.name: place for place, column in enumerate(source)}
    for index, column in enumerate(target):
        place = places.get(column.name)
        if place is None or (column.categories is None) != (source[place].categories is None):
            continue
        recoded[:, index] = values[:, place]
        if (names := source[place].categories) and names != column.categories:
            present = ~np.isnan(values[:, place])
            used, inverse = np.unique(values[present, place].astype(int), return_inverse=True)
            recoded[present, index] = np.array([column.code(names[code]) for code in used])[inverse]
    return recoded
