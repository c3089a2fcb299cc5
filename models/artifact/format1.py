"""Converting a card of format 1. What that format left unsaid is spelled out here, and must never change."""

from collections.abc import Mapping
from typing import Any

SMOOTHING = {
    "level_rates": (1.0, 0.5, 0.2, 0.06, 0.02),
    "profile_rates": (1.0, 0.45, 0.12, 0.2),
    "mean_spans": (1.0, 3.0, 12.0),
    "trend_spans": (1.0, 4.0, 30.0),
    "warm_up": 8,
    "outlier_factors": (10.0, 3.0),
}


def converted(card: dict[str, Any], defaults: Mapping[str, float | str]) -> dict[str, Any]:
    blueprint, verdict = card["blueprint"], card["verdict"]
    base_period = min(max(blueprint["seasons"][0], 6), 48) if blueprint["seasons"] else 8
    config = {
        "ensemble_size": blueprint["members"],
        "defaults": defaults,
        "smoothing": SMOOTHING | {"base_period": base_period},
    }
    return {
        "converted_from": 1,
        "config": blueprint | config,
        "moments": card["moments"],
        "interval_scale": card["widening"],
        "scores": card["scores"],
        "gate_result": verdict and verdict | {"incumbent_sql": verdict["rival_sql"]},
        "notes": [{"topic": _topic(text), "text": text} for text in card["notes"]],
        "training": card["training"],
    }


def _topic(text: str) -> str:
    """Format 1 kept only the text, of these few kinds."""
    openings = {"The receptive field": "receptive_field", "These columns": "inputs", "A series that": "bounds"}
    return next((topic for opening, topic in openings.items() if text.startswith(opening)), "scores")
