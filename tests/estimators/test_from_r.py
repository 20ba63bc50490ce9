"""Each relation that vignettes/5-from-r.md states, against what ldr and dr print."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulate import span_error

import cupfc

R = json.loads((Path(__file__).parents[1] / "data" / "r-outputs.json").read_text())
STRUCTURES = {"unstr": "unstructured", "iso": "isotropic", "aniso": "diagonal"}
DIVISORS = 51 / 50


@pytest.mark.parametrize("name", STRUCTURES)
def test_ldr(reference, crime, name):
    options = {"basis": "y + I(y^2) + I(y^3)", "structure": STRUCTURES[name], "d": 2}
    ours = cupfc.fit(reference["formula"], crime, **options)
    ldr = {key: np.array(value) for key, value in R[name].items()}
    scale, diagonal = (1.0, True) if name == "aniso" else (DIVISORS, False)
    assert_allclose(ours.delta * scale, ldr["Deltahat"], rtol=1e-8)
    llf = ours.dimension_table().llf - 51 * 5 / 2 * np.log(scale)
    assert_allclose(llf[int(diagonal) :], ldr["loglik"][int(diagonal) :])
    assert span_error(ours.gamma, ldr["Gammahat"]) < 1e-8
    assert np.allclose(abs(ours.gamma), abs(ldr["Gammahat"])) == (name != "unstr")
    assert np.allclose(ours.gamma @ ours.beta.T, ldr["Gammahat"] @ ldr["Betahat"]) != diagonal
    scores = [np.diff(values, axis=0) for values in (ours.reduction[:5], ldr["R"])]
    assert (span_error(*scores) < 1e-8) != diagonal
    rho = ours.eigenvalues[:2]
    values = {"unstr": rho / (1 - rho), "iso": rho * ldr["Deltahat"][0, 0], "aniso": rho * DIVISORS}
    assert_allclose(values[name], ldr["evalues"])


def test_dr(reference, crime):
    ours = cupfc.fit(reference["formula"], crime, basis=cupfc.Slices([2.0, 3.2, 5.3, 6.3]), d=2)
    lengths = np.linalg.norm(ours.directions, axis=0)
    for name, values in [("evectors", ours.directions), ("dr.directions", ours.reduction[:5])]:
        theirs = np.array(R["dr"][name])
        assert_allclose(values / lengths * np.sign(values.iloc[0] * theirs[0]), theirs)
    assert_allclose(51 * ours.eigenvalues[::-1].cumsum()[::-1], R["dr"]["dr.test"])
