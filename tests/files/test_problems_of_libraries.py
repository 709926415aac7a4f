"""Problems as NumPy, SciPy, dimod and networkx hold and write them, against their own energies."""

import gzip
import subprocess
import sys

import dimod
import networkx as nx
import numpy as np
import pytest
import scipy.io
from dimod.serialization import coo
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import gibbsga
from gibbsga.files.problems import read_problems
from support import total_energy


@st.composite
def uppers(draw):
    """An upper triangle in which every spin is coupled, and a generator."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, digits = draw(st.integers(4, 12)), draw(st.sampled_from([0, 3, 17]))
    values = (rng.choice([-1, 1], (n, n)) * rng.uniform(1, 9, (n, n))).round(digits)
    return np.triu(values * ((rng.random((n, n)) < 0.4) | np.eye(n, k=1, dtype=bool))), rng


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")

    def written(write):
        """The file that `write(file)` fills, plain and gzipped."""
        with (folder / "it").open("wb") as file:
            write(file)
        (folder / "it.gz").write_bytes(gzip.compress((folder / "it").read_bytes()))
        return [folder / "it", folder / "it.gz"]

    return written


def assert_energies(source, format, energies, rng, **keys):
    """`energies` takes a configuration as a dict from the user's labels to the user's values."""
    for problem in read_problems(source, format, **keys):
        spins = rng.choice([-1, 1], (6, problem.instance.n))
        values = (spins + 1) // 2 if problem.binary else spins
        expected = [energies(dict(zip(problem.labels, row, strict=True))) for row in values]
        np.testing.assert_allclose(
            total_energy(problem.instance, spins), expected, atol=problem.instance.rounding + 1e-11
        )
        assert problem.instance.rounding < 1e-4


@settings(max_examples=5)
@given(uppers())
def test_matrices(written, drawn):
    upper, rng = drawn
    bonds, diagonal = np.triu(upper, 1), np.diag(upper)
    symmetric, general = upper + bonds.T, upper + 2 * bonds.T
    cases = [
        ("ising", [upper, upper.T, symmetric], lambda s: -s @ bonds @ s - diagonal @ s),
        ("ising-plus", [upper, symmetric], lambda s: s @ bonds @ s + diagonal @ s),
        ("maxcut", [bonds, bonds + bonds.T], lambda s: s @ bonds @ s),
        ("qubo", [upper], lambda x: x @ upper @ x),
        ("qubo", [symmetric], lambda x: x @ symmetric @ x),
        ("qubo", [general], lambda x: x @ general @ x),
        ("qubo-symmetric", [upper, symmetric], lambda x: x @ symmetric @ x),
    ]
    writers = [
        np.save,
        np.savetxt,
        lambda file, matrix: np.savetxt(file, matrix, "%.17g", ",", header="a matrix"),
        scipy.io.mmwrite,
        lambda file, matrix: scipy.io.mmwrite(file, sparse.coo_array(matrix)),
        lambda file, matrix: scipy.io.mmwrite(file, sparse.csr_array(matrix), symmetry="general"),
    ]
    for format, matrices, energy in cases:

        def energies(values, energy=energy):
            return energy(np.array(list(values.values())))

        for matrix in matrices:
            halves = sparse.coo_array(matrix / 2)
            repeated = sparse.coo_array(
                (np.tile(halves.data, 2), np.tile(halves.coords, 2)), halves.shape
            )
            held = [matrix, matrix.tolist(), sparse.csc_matrix(matrix), repeated]
            assert_energies(held, format, energies, rng)
            for write in writers:
                files = written(lambda file, write=write, matrix=matrix: write(file, matrix))
                assert_energies(files, format, energies, rng)


@settings(max_examples=25)
@given(uppers(), st.sampled_from(["SPIN", "BINARY"]))
def test_dimod_models(written, drawn, vartype):
    upper, rng = drawn
    n = len(upper)
    model = dimod.BQM(np.diag(upper), np.triu(upper, 1), 2.5, vartype)
    for labels in (rng.choice(5000, n, replace=False).tolist(), [("q", k) for k in range(n)]):
        named = model.relabel_variables(dict(enumerate(labels)), inplace=False)
        assert_energies(named, None, named.energy, rng)
        assert_energies(named, "coo", (-named).energy, rng, maximise=True)

    model.relabel_variables(dict(enumerate(rng.choice(5000, n, replace=False).tolist())))
    text = coo.dumps(model, vartype_header=True) + "\n" + coo.dumps(model)  # every pair twice
    assert_energies(
        written(lambda file: file.write(text.encode())), "coo", coo.loads(text).energy, rng
    )
    text, format = coo.dumps(model), "qubo" if vartype == "BINARY" else "ising-plus"
    files = written(lambda file: file.write(text.encode()))
    assert_energies(files, format, coo.loads(text, vartype=vartype).energy, rng, layout="edges")


@settings(max_examples=25)
@given(uppers(), st.booleans())
def test_networkx_graphs(written, drawn, weighted):
    upper, rng = drawn
    graph = nx.from_numpy_array(np.triu(upper, 1), edge_attr="weight" if weighted else None)
    graph = nx.relabel_nodes(graph, dict(enumerate(rng.permutation(3 * len(upper)).tolist())))

    def energies(graph):
        def energy(spins):
            side = {node for node, spin in spins.items() if spin > 0}
            return graph.size("weight") - 2 * nx.cut_size(graph, side, weight="weight")

        return energy

    named = nx.relabel_nodes(graph, str)
    parallel = nx.MultiGraph(graph)
    parallel.add_edges_from(list(graph.edges(data=True))[:2])
    for held in (graph, named, parallel):
        assert_energies(held, "maxcut", energies(held), rng)
    assert_energies(graph.to_directed(), "maxcut", energies(graph), rng)
    for write in (nx.write_edgelist, nx.write_weighted_edgelist):
        files = written(lambda file, write=write: write(graph, file))
        assert_energies(files, "maxcut", energies(graph), rng, layout="edges")
        files = written(lambda file, write=write: write(graph.to_directed(), file))
        assert_energies(files, "maxcut", energies(graph), rng, layout="both-ways")


@pytest.mark.parametrize(
    ("source", "format", "message"),
    [
        (np.ones((4, 4)), None, "data: does not say what its numbers mean"),
        (np.ones((2, 4, 4)), "ising", "a list of them"),
        ([np.ones((4, 4)), {(0, 1): 1}], "ising", r"data\[1\]: is of the type dict"),
        ([[0, 1], [1]], "ising", "rows of unequal length"),
        ([], "ising", "is empty"),
        (dimod.BQM({}, {"ab": 1}, 0, "SPIN"), "ising", 'dimod model of SPIN.*"ising-plus"'),
        (nx.Graph([(0, 1, {"J": 2})]), "ising", "named 'weight'"),
        (nx.Graph([(0, 1, {"weight": "2"})]), "ising", "named 'weight'"),
        (nx.empty_graph(3), "ising", "every coupling is zero"),
        (nx.DiGraph([(0, 1), (1, 0), (1, 2)]), "maxcut", r"entry \(1, 2\): has no equal entry"),
    ],
)
def test_a_wrong_object_is_refused(source, format, message):
    with pytest.raises(gibbsga.InputError, match=message):
        read_problems(source, format)


def test_a_field_on_a_node_is_not_dropped():
    graph = nx.path_graph(3)
    graph.nodes[1]["h"] = 0.5
    with pytest.raises(gibbsga.InputError, match=r"node 1 has the attribute 'h'.*self-loop"):
        read_problems(graph, "ising")


def test_dimod_and_networkx_are_not_needed():
    script = """
import sys
sys.modules["dimod"] = sys.modules["networkx"] = None
import importlib, pkgutil, gibbsga
for module in pkgutil.walk_packages(gibbsga.__path__, "gibbsga."):
    if module.name != "gibbsga.__main__":
        importlib.import_module(module.name)
assert gibbsga.files.problems.read_problems([[0, 1], [1, 0]], "ising")[0].instance.n == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)
