"""The ratios in the first table of docs/performance.md."""

import re
from pathlib import Path

from tinygrad_edu.viz import plots

PAGE = Path(__file__).parents[2] / "performance.md"
PEERS = (
    "Eager, against eager PyTorch\n(micrograd, for scalars)",
    "Compiled, against the fastest\nof PyTorch and JAX",
)


def ratios():
    table = PAGE.read_text("utf-8").split("## Ratios")[1].split("## Times")[0]
    rows = [line.split("|")[1:4] for line in table.splitlines() if "±" in line]
    figure, axes = plots.panels(2, width=5, height=5)
    for column, (ax, title) in enumerate(zip(axes, PEERS, strict=True), 1):
        for i, row in enumerate(rows):
            for ratio, percent in re.findall(r"([\d.]+) ±(\d+)%", row[column]):
                ratio, spread = float(ratio), float(ratio) * int(percent) / 100
                ax.barh(i, ratio - 1, 0.6, left=1, xerr=spread, color=plots.COLOURS[ratio < 1])
                ax.text(max(ratio + spread, 1) * 1.04, i, f"{ratio:.2f}", va="center")
        ax.axvline(1, color="black", linewidth=0.8)
        ax.set(xscale="log", xlim=(0.3, 20), ylim=(len(rows) - 0.5, -0.5))
        ax.set(title=title, xlabel="times as fast")
        ax.set_xticks([0.5, 1, 2, 4, 8], ["0.5", "1", "2", "4", "8"])
        ax.minorticks_off()
        ax.set_yticks(range(len(rows)), [row[0].strip() * (column == 1) for row in rows])
    return figure


PICTURES = {"speed.png": ratios}
