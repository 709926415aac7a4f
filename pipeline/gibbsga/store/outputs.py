"""The files that are made from runs: tables, summaries, figures and the report.

The folder's marker lists them with their digests. So those of an earlier state can be removed,
and a file that the user has put there or edited is never lost.
"""

import base64
import hashlib
import itertools
import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from gibbsga.errors import InputError
from gibbsga.schema import holding
from gibbsga.store.chunks import (
    METADATA,
    ArraySpec,
    Chunks,
    consolidate,
    group_metadata,
    read_attributes,
    write_metadata,
)
from gibbsga.store.durable import write_text
from gibbsga.store.swapping import replacing

SUMMARY = "summary.zarr"
REPORT = "report.html"

_log = logging.getLogger("gibbsga")


class Outputs:
    def __init__(self, marker: Path) -> None:
        self._marker, self.folder = marker, marker.parent
        try:
            self._digests: dict[str, list[str]] = dict(json.loads(marker.read_bytes()))
        except OSError, ValueError, TypeError:
            self._digests = {name: [self._digest(name)] for name in _unlisted(self.folder)}

    def write(self, files: Mapping[str, str], in_place_of: str | None = None) -> bool:
        """Write texts by name, and remove our other files whose names match `in_place_of`.

        Returns whether any of them is new or different.
        """
        changed = {name: _sha(text.encode()) for name, text in files.items()}
        changed = {name: digest for name, digest in changed.items() if digest != self._digest(name)}
        for name in changed:
            self._keep_if_foreign(name)
        # Listed before they are written, so that a kill in between leaves none looking foreign.
        self._list({name: [*self._digests.get(name, ()), changed[name]] for name in changed})
        for name in changed:
            (self.folder / name).parent.mkdir(exist_ok=True)
            write_text(self.folder / name, files[name])
        for name in [name for name in self._digests if name not in files]:
            if in_place_of and re.fullmatch(in_place_of, name):
                self._remove(name)
        self._list({name: [self._digest(name)] for name in files})
        return bool(changed)

    def write_summary(
        self, groups: Mapping[str, xr.Dataset], revisions: Mapping[str, int] | None = None
    ) -> None:
        """Datasets by their group in summary.zarr, the root's being "".

        As in a store of runs, whoever opened a group at another revision cannot decode it.
        """
        self._keep_if_foreign(SUMMARY)
        with replacing(self.folder / SUMMARY) as building:
            for parent in {group.rpartition("/")[0] for group in groups}.difference(groups):
                write_metadata(building / parent, group_metadata({}))
            for group, dataset in groups.items():
                _write_dataset(building / group, dataset, (revisions or {}).get(group, 1))
            consolidate(building)
            self._list({SUMMARY: [*self._digests.get(SUMMARY, ())[-1:], _contents(building)]})

    def _digest(self, name: str) -> str:
        path = self.folder / name
        return (
            _contents(path) if path.is_dir() else _sha(path.read_bytes()) if path.exists() else ""
        )

    def _remove(self, name: str) -> None:
        if self._digest(name) in self._digests.pop(name):
            (self.folder / name).unlink(missing_ok=True)

    def _keep_if_foreign(self, name: str) -> None:
        path = self.folder / name
        if path.exists() and self._digest(name) not in self._digests.get(name, ()):
            kept = set_aside(path)
            _log.warning("%s is not as gibbsga wrote it, so it is kept as %s", path, kept.name)

    def _list(self, digests: Mapping[str, list[str]]) -> None:
        self._digests |= digests
        write_text(self._marker, json.dumps(self._digests))


def _write_dataset(group: Path, dataset: xr.Dataset, revision: int) -> None:
    """As `to_zarr` would, which takes several times as long over many small arrays."""
    others = [str(name) for name in dataset.coords if name not in dataset.dims]
    named = {"coordinates": " ".join(others)} if others else {}
    write_metadata(group, group_metadata(dataset.attrs | named))
    for name, array in dataset.variables.items():
        variable = holding(array, array.attrs.get("long_name", name))
        sizes = {str(dimension): size for dimension, size in array.sizes.items()}
        chunks = Chunks(group, str(name), ArraySpec(variable, sizes), revision)
        write_metadata(chunks.folder, chunks.metadata)
        chunks.write((), array.to_numpy())


def summary_attributes(folder: Path) -> dict[str, str]:
    """Empty if the summary is missing or damaged."""
    return read_attributes(folder / SUMMARY)


def read_summary(folder: Path) -> dict[str, xr.Dataset]:
    """The Datasets that `write_summary` wrote, by group."""
    try:
        groups = xr.open_groups(folder / SUMMARY, engine="zarr")
        return {name.strip("/"): group.load() for name, group in sorted(groups.items()) if group}
    except OSError, ValueError, RuntimeError, KeyError:
        raise InputError(
            f"{folder}: holds no readable {SUMMARY}; name a results folder, or make it anew with "
            "`gibbsga reduce`"
        ) from None


def set_aside(path: Path) -> Path:
    """Rename a file or store that is in the way, to a name that is free."""
    names = (path.with_stem(f"{path.stem}-kept-{count}") for count in itertools.count(1))
    return path.rename(next(other for other in names if not other.exists()))


def _sha(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


def _contents(store: Path) -> str:
    """A digest of what a Zarr store holds, by name."""
    names = sorted(path.relative_to(store).as_posix() for path in store.rglob("*"))
    return _sha(repr([name for name in names if not name.endswith(".DS_Store")]).encode())


def _unlisted(folder: Path) -> list[str]:
    """Our files in a folder whose marker lists none, as beside stores of format 1."""
    names = ["xi.csv", "residual.csv", "curves.csv", REPORT]
    names += [path.with_suffix(".csv").name for path in folder.glob("anneal*.zarr")]
    names += [SUMMARY] * (
        "window" in summary_attributes(folder) or not (folder / SUMMARY / METADATA).exists()
    )
    # A report holds a copy of each figure that was drawn with it.
    report = (folder / REPORT).read_bytes() if (folder / REPORT).exists() else None
    for figure in (*folder.glob("*.svg"), *folder.glob("figures/*.svg")):
        if report is None or base64.b64encode(figure.read_bytes()) in report:
            names.append(figure.relative_to(folder).as_posix())
    return [name for name in names if (folder / name).exists()]
