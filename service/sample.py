"""A small made-up dataset to try things on: weekly sales of three products, with promotions planned ahead."""

import math
import random
from collections.abc import Iterator
from datetime import date, timedelta

PRODUCTS = {"bread": (420, 0.08, 50), "coffee": (180, 0.15, 2), "ice cream": (90, 0.55, 29)}  # level, swing, peak week
FIRST_MONDAY = date(2023, 1, 2)
WEEKS = 156
PLANNED_WEEKS = 26


def lines() -> Iterator[str]:
    chance = random.Random(0)
    yield "unique_id,ds,y,promo"
    for product, (level, swing, peak) in PRODUCTS.items():
        for week in range(WEEKS + PLANNED_WEEKS):
            promo = int(chance.random() < 0.15)
            season = 1 + swing * math.cos(2 * math.pi * (week - peak) / 52.18)
            sales = level * 1.001**week * season * (1 + 0.4 * promo) * chance.lognormvariate(0, 0.04)
            yield f"{product},{FIRST_MONDAY + timedelta(weeks=week)},{round(sales) if week < WEEKS else ''},{promo}"
