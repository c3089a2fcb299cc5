"""Feeding a backbone any number of series, of any lengths, in blocks of bounded size."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from tempocast.models.data.series import Integers, Series
from tempocast.models.nn.backbones import Backbone

# Work is cut into blocks that fit a processor's cache, whatever the number and length of the series.
BLOCK_SERIES = 256
BLOCK_ROWS = 1 << 16
BLOCK_STEPS = 1 << 12


def blocks(rows: Sequence[Series]) -> Iterator[tuple[list[int], list[Series]]]:
    """Groups of series, by index, with their next rows. A long series comes again and again, in order."""
    order = sorted((index for index, one in enumerate(rows) if len(one.y)), key=lambda index: -len(rows[index].y))
    while order:
        longest = len(rows[order[0]].y)
        size = min(max(BLOCK_ROWS // longest, 32), BLOCK_SERIES)
        group, order = order[:size], order[size:]
        span = BLOCK_ROWS // len(group)
        for done in range(0, longest, span):
            chosen = [index for index in group if len(rows[index].y) > done]
            pieces = [rows[index] for index in chosen]
            yield chosen, [one.window(one.start + done, min(one.start + done + span, one.stop)) for one in pieces]


def feed(backbone: Backbone, features: Tensor, lengths: Integers, kept: Tensor) -> None:
    """Run series of unequal lengths, laid end to end, without padding. `kept` is state and output, updated in place."""
    ends, left = lengths.cumsum(), lengths.copy()
    while left.any():
        waiting = np.sort(left[left > 0])
        steps = min(int(waiting[len(waiting) // 2]), max(2 * BLOCK_STEPS // len(waiting), 64))
        chosen = np.flatnonzero(left >= steps)
        outputs, state = backbone(features[(ends - left)[chosen, None] + np.arange(steps)], kept[chosen, :-1])
        kept[chosen] = torch.cat([state, outputs[:, -1:]], dim=1)
        left[chosen] -= steps
