"""Architectures at equal state on the suite's economic, sales and weather sets, through `POST /v1/comparisons`.

python bench/study.py [--sets a,b] [--seeds 2] [--plot FILE.html]

The three budgets are the product's defaults: what the smoothers keep, and 256, 1,024 or 4,096 bytes for the network.
"""

import argparse
import sys
from pathlib import Path

import httpx
import pandas as pd
import plotly.express
import suite
from accuracy import geometric_mean
from server import finished, serve

SETS = "fred_md,dominicks_oj_weekly,city_temp_daily"
NETWORK_BYTES = (256, 1024, 4096)


def compare(client: httpx.Client, name: str, case: suite.Case, architectures: str, seeds: int) -> pd.DataFrame:
    client.put(f"/v1/datasets/{name}", content=case.rows.to_csv(index=False))
    design = {"architectures": architectures.split(","), "seeds": seeds}
    body = {"dataset": name, "horizon": case.horizon, "known": case.known} | design
    answer = finished(client, "comparisons", client.post("/v1/comparisons", json=body))
    entries = pd.DataFrame(answer["entries"])
    budgets = dict(zip(sorted(entries["size"].unique()), NETWORK_BYTES, strict=True))
    return entries.assign(set=name, budget=entries["size"].map(budgets), noise=entries.sql_spread / entries.sql)


def plot(results: pd.DataFrame, path: Path) -> None:
    figure = plotly.express.line(
        results,
        x="state_bytes",
        y="relative_sql",
        error_y=results.noise * results.relative_sql,
        color="architecture",
        facet_col="set",
        facet_col_wrap=3,
        facet_col_spacing=0.07,
        facet_row_spacing=0.15,
        markers=True,
        labels={"state_bytes": "State of one series (bytes)", "relative_sql": "SQL over seasonal naive's"},
        template="simple_white",
    )
    figure.update_xaxes(matches=None, showticklabels=True).update_yaxes(matches=None, showticklabels=True)
    figure.write_html(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, default=suite.FOLDER)
    parser.add_argument("--sets", default=SETS)
    parser.add_argument("--architectures", default="tcn,lstm,hybrid")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--plot", type=Path)
    arguments, tables = parser.parse_args(), []
    with serve(threads=1) as (client, _):
        for name in arguments.sets.split(","):
            [case] = suite.load(arguments.folder, name)
            tables.append(compare(client, name, case, arguments.architectures, arguments.seeds))
            print(tables[-1].to_csv(index=False), file=sys.stderr, flush=True)
    results = pd.concat(tables, ignore_index=True)
    table = results.pivot(index=["budget", "architecture"], columns="set", values="relative_sql")
    table["all"] = table.agg(geometric_mean, axis=1)
    costs = results.groupby(["budget", "architecture"])[["channels", "weights_bytes", "training_seconds"]].median()
    print(table.join(costs).round(3).to_string())
    print(f"\nDeviation over seeds, as a share of the loss\n{results.groupby('set').noise.mean().round(3).to_string()}")
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
