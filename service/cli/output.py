"""The summaries that commands print on standard error, from documents in the form that the API returns."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.filesize import decimal

MOST_NAMED = 10

Document = Mapping[str, Any]

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
say = console.print


def reading(report: Document) -> None:
    say("Read {series} series at frequency {freq}, {first} to {last}: {values} values, {gaps} gaps.".format_map(report))
    say("; ".join(f"{r}: {', '.join(report[r])}" for r in ("time", "id", "target", "covariates") if report[r]))
    for line in [*(f"Left out {each['what']}: {each['reason']}" for each in report["left_out"]), *report["notes"]]:
        say(line)


def model(scores: Document | None, notes: Sequence[str], memory: Document) -> None:
    if scores:
        say(
            f"On held-out rows: quantile loss {scores['sql']:.3f} (seasonal naive "
            f"{scores['seasonal_naive']['sql']:.3f}), MASE {scores['mase']:.3f}; "
            f"the 80% interval covered {scores['coverage']:.0%}."
        )
    for note in notes:
        say(note)
    weights, state, peak, total = (decimal(memory[f"{part}_bytes"]) for part in ("weights", "state", "peak", "total"))
    field = "receptive field {receptive_field} ({receptive_field_span}), " if memory["receptive_field"] else ""
    say(f"Memory: {field.format_map(memory)}weights {weights}, state {state} a series, peak {peak}, total {total}.")


def incomplete(skipped: Sequence[Document], shortened: Sequence[Document]) -> None:
    for verb, series, end in ("Skipped", skipped, ""), ("Shortened", shortened, " to end at step {steps}"):
        for each in series[:MOST_NAMED]:
            say(f"{verb} {each['unique_id']!r}{end.format_map(each)}: {each['reason']}.")
        if len(series) > MOST_NAMED:
            say(f"{verb} {len(series) - MOST_NAMED} more series.")


def accuracy(summary: Document) -> None:
    overall = summary["overall"]
    say(f"Judged {overall['values']} values of {summary['series']} series.")
    for name, undefined in summary["undefined"].items():
        if overall[name] is not None:
            naive = "" if (theirs := overall[f"naive_{name}"]) is None else f"  seasonal naive {theirs:6.3f}"
            lacking = f"  (undefined for {undefined} series)" if undefined else ""
            say(f"{name:9}{overall[name]:6.3f}{naive}{lacking}")
