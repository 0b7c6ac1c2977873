"""Writes the tables and the chart of docs/performance.md."""

import json
import math
import os
import platform
import re
import subprocess
import time
from html import escape
from pathlib import Path

import psutil

from .figures import number

ROOT = Path(__file__).resolve().parents[2]
PAGE, CHART = ROOT / "docs/performance.md", ROOT / "docs/performance.svg"
KEPT = ROOT / ".tools/figures.json"
"""The lines of each section's last full run on this machine."""


def keep(section, lines):
    KEPT.parent.mkdir(exist_ok=True)
    KEPT.write_text(json.dumps(_kept() | {section: lines}, indent=1))


def _kept():
    return json.loads(KEPT.read_text()) if KEPT.exists() else {}


def write():
    """Fills each `<!-- name -->` … `<!-- end -->` of the page that has been measured here."""
    sections = _kept()
    parts = {name: "\n".join(text for text, _ in lines) for name, lines in sections.items()}
    parts["machine"] = f"\n{machine()}"

    def filled(found):
        return f"<!-- {found[1]} -->\n{parts[found[1]]}\n\n<!-- end -->" if found[1] in parts else found[0]

    PAGE.write_text(re.sub(r"<!-- (\w+) -->.*?<!-- end -->", filled, PAGE.read_text(), flags=re.S))
    if bars := [bar for lines in sections.values() for _, bar in lines if bar]:
        CHART.write_text(chart(bars))


def machine():
    named = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    git = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout.split()[2]
    return (
        f"Measured in {time.strftime('%B %Y')} on {os.cpu_count()} cores ({named[1] if named else platform.machine()}) "
        f"with {psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release().partition('-')[0]}, "
        f"Python {platform.python_version()} and git {git}."
    )


def chart(bars):
    """One bar a comparison, from 1 on a logarithmic scale, with a whisker for its spread."""
    left, width, pitch, top = 300, 340, 24, 40
    low = min(1, *(least for _, _, least, _ in bars))
    high = max(most for *_, most in bars) * 1.05
    bottom = top + pitch * len(bars)

    def x(ratio):
        return round(left + width * math.log(ratio / low) / math.log(high / low), 1)

    parts = ['<text x="12" y="22" font-weight="bold">Times better than each peer (logarithmic; 1 is level)</text>']
    for mark in (mark for mark in (0.5, 1, 2, 5, 10, 20, 50) if low <= mark <= high):
        parts.append(f'<path d="M{x(mark)} {top - 4}V{bottom}" stroke="#d0d7de"/>')
        parts.append(f'<text x="{x(mark)}" y="{bottom + 16}" text-anchor="middle">{mark:g}</text>')
    for place, (label, ratio, least, most) in enumerate(bars):
        y = top + pitch * place + 10
        parts.append(f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{escape(label)}</text>')
        parts.append(f'<path d="M{x(1)} {y}H{x(ratio)}" stroke="#54aeff" stroke-width="14"/>')
        parts.append(f'<path d="M{x(least)} {y}H{x(most)}" stroke="#1f2328"/>')
        parts.append(f'<text x="{x(max(most, 1)) + 6}" y="{y + 4}">{number(ratio)}</text>')
    size = f'width="{left + width + 50}" height="{bottom + 28}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#1f2328">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
