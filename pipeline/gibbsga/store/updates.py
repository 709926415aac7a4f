"""What a sweep asks of one optimiser's store, and bringing the store there."""

import functools
import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gibbsga.aliases import Mask
from gibbsga.errors import InputError
from gibbsga.store import foreign
from gibbsga.store.building import build, next_header, swap_in
from gibbsga.store.damage import Fault, find_faults
from gibbsga.store.header import BACKUP
from gibbsga.store.lock import is_writable
from gibbsga.store.runs import RunStore
from gibbsga.store.swapping import aside, committed, settle
from gibbsga.sweep.changes import conflict, covered, placed, surplus
from gibbsga.sweep.definition import Grid
from gibbsga.version import FORMAT_VERSION, STREAM_VERSION

_log = logging.getLogger("gibbsga")


def find_store(path: Path) -> RunStore | None:
    return RunStore(committed(path)) if committed(path).exists() else None


def longer_path(path: Path) -> Path:
    """Longer runs gather here, so that the shorter ones stay whole until these are complete."""
    return aside(path, "longer")


def mend(store: RunStore) -> tuple[RunStore, list[Fault]]:
    """Restore what can be restored, and mark the runs that cannot for a rerun."""
    faults = find_faults(store)
    if faults and store.header.format < FORMAT_VERSION:
        return build(store.path, next_header(store.grid, store), store), faults
    for fault in faults:
        fault.repair()
    foreign.remove_unfinished(store)
    return store, faults


@dataclass(frozen=True)
class Update:
    path: Path
    stored: RunStore | None
    target: Grid  # what the store must hold in the end
    asked: Grid | None  # the part of that to compute, if any

    @functools.cached_property
    def continued(self) -> RunStore | None:
        """The store whose runs the target takes over: not an unused one of another meaning."""
        return None if self.stored and conflict(self.stored.grid, self.target) else self.stored

    @property
    def lengthens(self) -> bool:
        before = self.continued.grid if self.continued else self.target
        return self.target.optimiser.generations > before.optimiser.generations

    @property
    def rebuilds(self) -> bool:
        return self.continued is None or bool(surplus(self.target, self.continued.grid))

    def check(self) -> None:
        """Refuse what cannot be done, before anything changes."""
        if self.stored and self.stored.header.stream != STREAM_VERSION:
            raise InputError(
                f"{self.path}: the optimisers' random stream is version {STREAM_VERSION}, but the "
                f"stored runs have {self.stored.header.stream}; use another --out, or the gibbsga "
                "that made them"
            )
        protected = self.stored and not is_writable(self.stored.path)
        if protected and (self.rebuilds or self.missing().any()):
            raise InputError(f"{self.path}: is read-only; make it writable, or use another --out")
        if self.stored and (self.rebuilds or self.stored.header.format < FORMAT_VERSION):
            successor = RunStore(self.path, next_header(self.target, self.stored))
            foreign.check_survival(self.stored, successor)

    def missing(self, store: RunStore | None = None) -> Mask:
        """The asked runs that are not done: in the grid of `store`, or else in the target."""
        grid = store.grid if store else self.target
        wanted = covered(self.asked, grid) if self.asked else np.zeros(grid.shape, bool)
        store = store or (self._begun() if self.lengthens else self.continued)
        if store is None or surplus(store.grid, grid):
            return wanted
        return wanted & ~placed(store.done(), store.grid, grid)

    def apply(self, writing: bool) -> list[RunStore]:
        """Mend, extend or create. The first store is the one to fill; a second is the shorter.

        A store of an older format is left as it is, unless there is `writing` to do.
        """
        if self.continued is None:
            shutil.rmtree(longer_path(self.path), ignore_errors=True)  # of the store before
        if self.stored is None:
            return [build(self.path, next_header(self.target), None)]
        settle(self.path)
        stored = _mended(RunStore(self.path, self.stored.header))
        outdated = stored.header.format < FORMAT_VERSION
        if self.lengthens:
            return [self._longer_store(stored), stored]
        if self.rebuilds or (outdated and (writing or self.target != stored.grid)):
            return [build(self.path, next_header(self.target, stored), stored)]
        return [stored if outdated else _renewed(stored, self.target, writing)]

    def finish(self, filled: RunStore, *shorter: RunStore) -> RunStore:
        """The store that now stands at `path`, given those from `apply`."""
        if shorter and not self.missing(filled).any():
            return swap_in(filled, shorter[0], self.path)
        return shorter[0] if shorter else filled

    def _begun(self) -> RunStore | None:
        """The longer runs that an earlier command left, if they are the ones wanted."""
        try:
            begun = find_store(longer_path(self.path))
        except InputError:
            return None
        if not begun or begun.grid.optimiser.generations != self.target.optimiser.generations:
            return None
        if conflict(begun.grid, self.target):
            return None
        nested = not (surplus(begun.grid, self.target) and surplus(self.target, begun.grid))
        return begun if nested else None

    def _longer_store(self, stored: RunStore) -> RunStore:
        path = longer_path(self.path)
        settle(path)
        if not (begun := self._begun()):
            if path.exists():
                shutil.rmtree(path)
            return build(path, next_header(self.target, stored), None)
        begun = _mended(begun)
        grows = surplus(self.target, begun.grid)
        if grows or begun.header.revision <= stored.header.revision:
            header = next_header(self.target if grows else begun.grid, begun, stored)
            return build(path, header, begun)
        return _renewed(
            begun, begun.grid if surplus(begun.grid, self.target) else self.target, True
        )


def _mended(store: RunStore) -> RunStore:
    store, faults = mend(store)
    if faults:
        outcome = "redoing their runs" if any(each.loses_runs for each in faults) else "restored"
        _log.warning("%d damaged file(s), such as %s; %s", len(faults), faults[0].file, outcome)
    return store


def _renewed(store: RunStore, grid: Grid, writing: bool) -> RunStore:
    """The store under a header that moves no run: with other free keys, or this code's versions."""
    grid = replace(grid, models={name: grid.models[name] for name in store.grid.models})
    header = replace(store.header, grid=grid)
    header = header.with_current_versions() if writing else header
    if header.attributes() == store.header.attributes():
        return store
    renewed = RunStore(store.path, header)
    renewed.write_metadata([BACKUP])
    if grid.models != store.grid.models:  # residuals follow a new ground_energy
        mend(renewed)
    return renewed
