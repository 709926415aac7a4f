"""Temperatures in a released store, beside those that today's curves give."""

import shutil

import numpy as np
import pytest

import gibbsga
from support import ROOT, stored


@pytest.mark.usefixtures("no_report")
def test_only_a_tempered_curve_has_moved_and_within_its_errors(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "fixtures" / "format-1.zip", tmp_path)
    gibbsga.run(tmp_path / "sweep.toml", tmp_path / "again")
    before, again = stored(tmp_path / "results"), stored(tmp_path / "again")
    tempered = (before["curve_error"] > 0).any("disorder")
    assert 0 < tempered.sum() < len(tempered)
    np.testing.assert_allclose(again["beta"][~tempered], before["beta"][~tempered], rtol=1e-9)
    resolved = (before["curve_beta"] >= 0) & (before["curve_beta"] <= again["curve_beta_max"])
    moved = abs(again["curve_energy"] - before["curve_energy"]).where(resolved).max("node")
    assert (moved < 2 * (again["curve_error"] + before["curve_error"]))[tempered].all()
