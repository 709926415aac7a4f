"""Draw the pictures of the tutorial and of figures.md by running those pages' own code."""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import gibbsga

DOCS = Path(__file__).resolve().parents[1]


def main():
    save = Figure.savefig

    def as_svg(figure, name, **options):
        """A page saves PDF for a journal, and shows SVG."""
        if isinstance(name, str):
            name, options = Path(name).with_suffix(".svg"), {"metadata": {"Date": None}}
        save(figure, name, **options)

    Figure.savefig = as_svg
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        gibbsga.run(DOCS.parent / "sweeps" / "quick.toml", "results/quick")
        for page in ("tutorial.md", "figures.md"):
            text = (DOCS / page).read_text("utf-8")
            exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
            for name in re.findall(r"\]\(figures/(.*?)\)", text):
                shutil.copy(name, DOCS / "figures")


if __name__ == "__main__":
    main()
