"""Rerun the examples in the README, the docs and the vignettes: python vignettes/refresh.py.

Printed output is rewritten in place, and the figures are drawn again.
"""

import contextlib
import doctest
import re
import warnings
from pathlib import Path

import matplotlib
from matplotlib import pyplot

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("vignettes/*.md"))]
BLOCK = re.compile(r"(?<=```pycon\n).*?(?=^```)", re.DOTALL | re.MULTILINE)


class Recorder(doctest.DocTestRunner):
    """Writes each example out again with the output that it gives now."""

    def report_success(self, out, test, example, got):
        """Write the source after its prompts, then the output."""
        first, *rest = example.source.splitlines()
        lines = [f">>> {first}", *(f"... {line}" for line in rest), *got.splitlines()]
        out("".join(f"{line.rstrip()}\n" for line in lines))

    report_failure = report_success

    def report_unexpected_exception(self, out, test, example, exc_info):
        """An example must run."""
        raise exc_info[1]


def rerun(page: Path, folder: Path) -> str:
    """The page with fresh output. Files that its examples write go into `folder`."""
    names: dict = {}

    def block(match: re.Match) -> str:
        # Output may hold blank lines, which would end a doctest, so only the prompts are read.
        source = "\n".join(x for x in match[0].splitlines() if x.startswith((">>> ", "... ")))
        test = doctest.DocTestParser().get_doctest(source, names, page.name, str(page), 0)
        parts: list[str] = []
        Recorder(verbose=False).run(test, out=parts.append, clear_globs=False)
        names.update(test.globs)
        return "".join(parts)

    with contextlib.chdir(folder), warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        text = BLOCK.sub(block, page.read_text(encoding="utf-8"))
    pyplot.close("all")
    return text


if __name__ == "__main__":
    matplotlib.use("agg")
    matplotlib.rcParams["savefig.dpi"] = 90
    for page in PAGES:
        page.write_text(rerun(page, ROOT / "vignettes" / "figures"), encoding="utf-8")
