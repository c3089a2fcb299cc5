"""Plotly charts: the fan chart of a forecast, and the Pareto chart of a comparison."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

MOST_SERIES = 12
HORIZONS_SHOWN = 12  # of history at first; zooming out shows the rest
HORIZONS_KEPT = 100
SIZE_AXES = {
    "state": "State of one series (bytes)",
    "memory": "Weights, one series' state and peak (bytes)",
    "parameters": "Parameters",
}


def fan_chart(table: pd.DataFrame) -> Any:
    """A plotly figure with a panel for each series, from `unique_id, ds, y, mean` and the quantiles."""
    from plotly.subplots import make_subplots  # slow to import

    panels = {str(name): rows for name, rows in table.groupby("unique_id", sort=False)}
    levels = sorted((name for name in table.loc[:, "mean":].columns[1:]), key=float)
    bands = list(zip(levels[: len(levels) // 2], reversed(levels), strict=False))
    titles = [escape(name, quote=False) for name in panels]
    figure = make_subplots(len(panels), vertical_spacing=0.3 / len(panels), subplot_titles=titles)
    for row, rows in enumerate(panels.values(), 1):
        ahead = rows[rows["mean"].notna()]
        horizon = max(len(ahead), 10)
        past = rows[rows["mean"].isna()].tail(HORIZONS_KEPT * horizon)
        place = {"row": row, "col": 1}
        for low, high in bands:
            band = {"mode": "lines", "line_width": 0, "legendgroup": "bands", "fillcolor": "rgba(37, 99, 235, 0.14)"}
            is_listed = (row, low) == (1, levels[0])
            figure.add_scatter(x=ahead.ds, y=ahead[high], name=high, showlegend=False, **band, **place)
            name = f"{low} to {high}" if is_listed else low
            figure.add_scatter(
                x=ahead.ds, y=ahead[low], name=name, showlegend=is_listed, fill="tonexty", **band, **place
            )
        for name, part, column, colour in ("actual", past, "y", "#334155"), ("mean", ahead, "mean", "#2563eb"):
            style = {"line": {"color": colour, "width": 1.5}, "marker_size": 3, "legendgroup": name}
            figure.add_scatter(x=part.ds, y=part[column], name=name, showlegend=row == 1, **style, **place)
        if len(past) > (shown := HORIZONS_SHOWN * horizon):
            figure.update_xaxes(range=[past.ds.iloc[-shown], rows.ds.iloc[-1]], **place)
    return figure.update_layout(template="plotly_white", height=150 + 260 * len(panels), hovermode="x unified")


def pareto_chart(rows: Sequence[Mapping[str, Any]], basis: str) -> Any:
    """A plotly figure of a comparison's `entries`: error against size, with the Pareto front."""
    from plotly import graph_objects  # slow to import

    scored = sorted((row for row in rows if row["sql"] is not None), key=lambda row: row["used"])
    front = [row for row in scored if row["pareto"]]
    figure = graph_objects.Figure()
    figure.add_scatter(
        name="Pareto front",
        x=[row["used"] for row in front],
        y=[row["sql"] for row in front],
        line={"color": "grey", "dash": "dot", "shape": "hv"},
        marker={"symbol": "circle-open", "size": 20},
        hoverinfo="skip",
    )
    for name in dict.fromkeys(map(_entry_name, rows)):
        own = [row for row in scored if _entry_name(row) == name]
        figure.add_scatter(
            name=name,
            x=[row["used"] for row in own],
            y=[row["sql"] for row in own],
            error_y={"array": [row["sql_spread"] for row in own]},
            text=[f"entry {row['entry']}, {row['channels']} channels" for row in own],
            marker={"size": 9},
        )
    figure.update_traces(mode="lines+markers")
    return figure.update_layout(
        template="plotly_white",
        title="Error against size; bars show one standard deviation over seeds",
        xaxis={"title": SIZE_AXES[basis], "type": "log"},
        yaxis={"title": "Scaled quantile loss on held-out rows"},
    )


def _entry_name(row: Mapping[str, Any]) -> str:
    foundation = row.get("foundation")  # NaN in a DataFrame's row that has none
    return f"{row['architecture']} + {foundation}" if isinstance(foundation, str) else str(row["architecture"])


def as_html(figure: Any) -> str:
    """A page that needs no network, and has no button that would send the data to plotly's cloud."""
    return str(figure.to_html(config={"displaylogo": False, "showSendToCloud": False}))


def save(figure: Any, file: Path) -> None:
    file.write_text(as_html(figure), encoding="utf-8")
