"""Brings a folder of an older format up to ours, before anything is written to it. Reading needs no migration."""

import html
import re
from collections.abc import Iterator

from innersay.store.folder import RunFolder, checksum_of
from innersay.store.manifest import FORMAT, REPORT, RESULTS, Manifest, SavedFigure

_LISTING_TITLE = re.compile(r"<summary>([^<]*) \([\d,]+\)</summary>")
_FIGURE = re.compile(
    r"<h3>([^<]*)</h3>\s*<figcaption>([^<]*)</figcaption>\s*<div[^>]*>(<svg.*?</svg>)</div>", re.DOTALL
)


def upgraded(folder: RunFolder) -> Manifest:
    """Returns the folder's manifest in the present format.

    Format 1 has no checksums, so its files are taken as they now are. They are the ones that its manifest names, and
    the figures and listings that its report shows. Anything else in the folder is the user's.

    Args:
        folder: A run of any format up to ours.
    """
    if folder.manifest.has_checksums:
        return folder.manifest
    manifest = folder.manifest.model_copy(update={"format": FORMAT}, deep=True)
    report = folder.path / REPORT
    page = report.read_text("utf-8", errors="replace") if report.is_file() else ""
    names = [RESULTS, REPORT]
    for study, entry in manifest.studies.items():
        entry.figures = list(_figures_shown(folder, study, page))
        names += folder.data_files(study)
        names += [f"{study}/figures/{figure.name}.{kind}" for figure in entry.figures for kind in ("svg", "pdf")]
        names += [f"{study}/csv/{name}.csv" for name in _listings_shown(page)]
    for name in names:
        if checksum := checksum_of(folder.path / name):
            manifest.files[name] = checksum
    return manifest


def _figures_shown(folder: RunFolder, study: str, page: str) -> Iterator[SavedFigure]:
    saved = {path.read_text("utf-8", errors="replace"): path for path in folder.path.glob(f"{study}/figures/*.svg")}
    for title, caption, svg in _FIGURE.findall(page):
        if svg in saved:
            yield SavedFigure(name=saved[svg].stem, title=html.unescape(title), caption=html.unescape(caption))


def _listings_shown(page: str) -> Iterator[str]:
    """Format 1 named each CSV file after the words of its listing's title."""
    for title in _LISTING_TITLE.findall(page):
        yield "-".join(re.findall(r"\w+", html.unescape(title).lower()))
