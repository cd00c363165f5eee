"""The figures as Markdown tables and a plot."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Rows = Sequence[Mapping[str, Any]]

_COLUMNS = {
    "job": ("Job", ""),
    "device": ("Device", ""),
    "work_rate": ("Lines, pairs or tokens/s", ",.1f"),
    "peer_rate": ("PyTorch's", ",.1f"),
    "over_peer": ("Ours ÷ PyTorch's", ".2f"),
    "roofline_share": ("Of the roofline", ".0%"),
    "cpu_error": ("Largest difference from the CPU", ".3f"),
    "called": ("Called from", ""),
    "rate": ("Lines or pairs/s", ",.0f"),
    "programs": ("Programs", ""),
    "steps": ("Steps for each return to the host", ".0f"),
    "model": ("Model", ""),
    "measure": ("Measure", ""),
    "shape": ("Texts", ""),
    "pairs": ("Pairs", ""),
    "pair_rate": ("Pairs/s", ",.1f"),
    "pivots": ("Pivots", ""),
    "languages": ("Languages", ""),
    "pivots_each": ("Pivots in each", ""),
    "sentences": ("Lines", ""),
    "system": ("System", ""),
    "run_seconds": ("Seconds", ".1f"),
    "align_seconds": ("Aligning (s)", ".0f"),
    "table_seconds": ("Tables and language models (s)", ".0f"),
    "sentences_per_second": ("Lines/s", ".3g"),
    "speed_ratio": ("Speed ÷ the first's", ".2f"),
    "good": ("Good", ".0%"),
    "good_per_second": ("Good lines/s", ".2f"),
    "short_seconds": ("One short sentence (s)", ".2f"),
    "tokens_per_second": ("Tokens/s", ".0f"),
    "time_ratio": ("Time ÷ ours", ".2f"),
    "ceiling_share": ("Of ceiling", ".0%"),
    "first_result_seconds": ("First result (s)", ".1f"),
    "compile_seconds": ("Compiling (s)", ".0f"),
    "peak_gb": ("Peak (GB)", ".1f"),
    "bleu": ("BLEU", ".1f"),
    "mean_log_prob": ("Mean log P", ".1f"),
    "dtype": ("Type", ""),
    "giga_operations_per_second": ("Billion operations/s", ".0f"),
    "network": ("Network", ""),
    "size": ("Size", ""),
    "paranet": ("paranet", ",d"),
    "float32": ("PyTorch float32", ",d"),
    "bfloat16": ("PyTorch bfloat16", ",d"),
    "bfloat16+compile": ("PyTorch bfloat16, compiled", ",d"),
    "ours_over_best": ("Ours ÷ the best", ".2f"),
    "exact": ("Exactly the source", ""),
    "log_prob": ("Mean log P(source)", ".2f"),
}


def table(rows: Rows) -> str:
    keys = [key for key in _COLUMNS if any(key in row for row in rows)]
    cells = [["" if row.get(key) is None else format(row[key], _COLUMNS[key][1]) for key in keys] for row in rows]
    lines = [[_COLUMNS[key][0] for key in keys], ["---"] * len(keys), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_tables(page: Path, tables: Mapping[str, Rows]) -> None:
    """Each table replaces the one under its `<!-- name -->` line, or else goes at the end."""
    text = page.read_text("utf-8") if page.exists() else ""
    for name, rows in tables.items():
        marker = f"<!-- {name} -->\n"
        before, found, after = text.partition(marker)
        rest = re.sub(r"\A\n(\|.*\n)+", "", after)
        text = f"{before}{'' if found else chr(10)}{marker}\n{table(rows)}\n{rest}"
    page.write_text(text, "utf-8")


def plot(path: Path, tables: Mapping[str, Rows]) -> None:
    """For each comparison, every system's speed as a share of ours."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    compared = {name: rows for name, rows in tables.items() if "time_ratio" in rows[0]}
    if not compared:
        return
    heights = [len(rows) + 1 for rows in compared.values()]
    figure = Figure((8, 0.6 + 0.22 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(compared), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for panel, (name, rows) in zip(panels, compared.items(), strict=True):
        labels = [f"{row.get('model') or str(row['pivots']) + ' pivots'}, {row['system']}" for row in rows]
        colours = ["tab:blue" if row["system"].startswith("paranet") else "darkgray" for row in rows]
        bars = panel.barh(labels, [1 / row["time_ratio"] for row in rows], color=colours)
        panel.bar_label(bars, fmt="%.2f", padding=3)
        panel.set_title(name.capitalize(), loc="left")
        panel.margins(x=0.08, y=0.02)
        panel.invert_yaxis()
    panels[-1].set_xlabel("Speed, relative to the first system of each group")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fixed"}):
        figure.savefig(path, metadata={"Date": None})
