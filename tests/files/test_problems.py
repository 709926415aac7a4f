"""Instance files, clean, as people save them, and wrong."""

import gzip
import io
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import gibbsga
from gibbsga.files.problems import read_problems
from support import ROOT, every_configuration, total_energy

FIXTURES = ROOT / "tests" / "fixtures" / "problems"
MARKET = "%%MatrixMarket matrix coordinate real symmetric\n"
CLEAN = "4 4\n1 2 1.5\n2 3 -2\n3 4 0.25\n1 4 1000\n"
PUBLISHED = {
    "t2g10_5555": -12933724,
    "t3g5_5555": -21430078,
    "ising2.5-100_5555": -5078525,
    "g05_60.0": -187,
    "pm1s_100.0": -229,
    "w01_100.0": -1375,
    "G11.txt": -1094,
    "t2g10_5555.coo": -12933724,
}


@pytest.fixture
def read(tmp_path):
    def read(text, format="maxcut", name="graph", **keys):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        [problem] = read_problems(tmp_path / name, format, **keys)
        return problem.instance

    return read


def lowest(instance):
    return total_energy(instance, every_configuration(instance.n)).min()


@pytest.mark.parametrize(
    ("name", "format", "labels", "ground"),
    [
        ("path4.mtx", "ising", [1, 2, 3, 4], -3),
        ("path4.mtx", "maxcut", [1, 2, 3, 4], -3),
        ("path4_pattern.mtx", "maxcut", [1, 2, 3, 4], -3),
        ("tiny.qubo", "qubo", [0, 1, 2], -4),
        ("tiny.qubo", None, [0, 1, 2], -4),
        ("binary.coo", "qubo", [0, 1, 2], -4),
        ("spin_triangle.coo", "coo", [0, 1, 2], -1),
        ("spin_triangle.coo", "ising-plus", [0, 1, 2], -1),
        ("two_vartypes.coo", "coo", [0, 1, 2], -1),
        ("tiny.sparse", "qubo-symmetric", [1, 2, 3], -9),
        ("gaps.coo", "coo", [100, 104, 230, 231], -3),
        ("one_based_plus.txt", "ising-plus", [1, 2, 3], -1.5),
        ("headerless_cut.txt", "maxcut", [0, 1, 2], -1),
        ("unweighted.el", "maxcut", [1, 2, 3, 4], -2),
        ("nx_default.txt", "ising", [0, 1, 2], -3),
        ("dense.txt", "ising", [0, 1, 2, 3], -2),
        ("dense.npy", "ising", [0, 1, 2, 3], -2),
        ("dense3.txt", "ising", [0, 1, 2], -6),
        ("ring.txt", "maxcut", list(range(1, 9)), -8),
        ("ring.txt.gz", "maxcut", list(range(1, 9)), -8),
    ],
)
def test_the_files_of_the_field_give_their_ground_states(name, format, labels, ground):
    [problem] = read_problems(FIXTURES / name, format)
    assert (list(problem.labels), lowest(problem.instance)) == (labels, ground)


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [
        ("tiny.qubo", "ising", 'says `p qubo`, .* use format = "qubo"'),
        ("tiny.qubo", "qubo-symmetric", "says `p qubo`"),
        ("binary.coo", "ising", 'says `vartype=BINARY`, .* use format = "qubo"'),
        ("spin_triangle.coo", "ising", 'says `vartype=SPIN`, .* use format = "ising-plus"'),
        ("tiny.sparse", "maxcut", "line 2: joins a vertex to itself.*qubo-symmetric"),
        ("tiny.sparse", None, "give its format"),
        ("both_ways.txt", "ising", 'line 2: repeats the pair of line 1.*layout = "both-ways"'),
        ("header_word.txt", "maxcut", "line 1: .* a header is `n edges`"),
        ("penalty.coo", "coo", r"values of up to 2e\+07 that differ by 0.075"),
    ],
)
def test_a_file_is_not_read_as_something_else(name, format, message):
    with pytest.raises(gibbsga.InputError, match=f"{name}: .*{message}"):
        read_problems(FIXTURES / name, format)


def test_an_or_library_file_holds_several_problems_to_maximise():
    problems = read_problems(FIXTURES / "orlib_two.txt", "qubo-symmetric", maximise=True)
    assert [-lowest(problem.instance) for problem in problems] == [3, 7]
    assert [problem.name[-6:] for problem in problems] == [".txt#1", ".txt#2"]
    with pytest.raises(gibbsga.InputError, match="already seeks the largest cut"):
        read_problems(FIXTURES / "ring.txt", "maxcut", maximise=True)


@pytest.mark.parametrize(
    ("text", "format", "readings"),
    [
        ("1 2 1\n2 1 1\n2 3 -1\n3 2 -1", "ising", {"both-ways": (3, -2)}),
        ("4 4 3\n2 1 1\n3 2 1\n4 3 -1", "ising", {"header": (4, -3), "edges": (4, -6)}),
        ("5 2\n1 2\n2 3", "maxcut", {"header": (5, -2), "edges": (4, -3)}),
        ("0 0 -1\n1 1 -2\n0 1 1", "qubo", {"edges": (2, -2), "matrix": (3, 0)}),
    ],
)
def test_a_file_with_two_readings_asks_which(read, text, format, readings):
    with pytest.raises(gibbsga.InputError) as refusal:
        read(text, format)
    for layout, expected in readings.items():
        assert f'layout = "{layout}"' in str(refusal.value)
        instance = read(text, format, layout=layout)
        assert (instance.n, lowest(instance)) == expected


@pytest.mark.parametrize("header", ["", "3 2\n", "3 4\n"])
def test_a_header_may_count_pairs_that_are_listed_both_ways_once_or_twice(read, header):
    instance = read(header + "3 2 1\n2 3 1\n1 2 1\n2 1 1", layout="both-ways")
    assert instance.weights.tolist() == [-1, -1]


def test_a_pattern_gives_its_files_in_natural_order_and_a_list_in_its_own(tmp_path):
    for number in (10, 2, 1):
        (tmp_path / f"g{number}").write_text(f"1 2 {number}")
    (tmp_path / "g[1]").write_text("1 2 7")
    (tmp_path / "g3").mkdir()

    def units(source):
        return [problem.instance.unit for problem in read_problems(source, "ising")]

    assert units(tmp_path / "g[0-9]*") == [1, 2, 10]
    assert units([tmp_path / "g10", str(tmp_path / "g[1]"), [[0, 3], [3, 0]]]) == [10, 7, 3]
    with pytest.raises(gibbsga.InputError, match="matches no file"):
        units(tmp_path / "h*")


def test_each_format_has_its_sign_and_numbering(read):
    s = every_configuration(3)
    x, (a, b, c) = (s.T + 1) / 2, s.T
    cases = [
        ("maxcut", "3 2\n1 2 2\n3 2 -5", 2 * a * b - 5 * b * c),
        ("ising", "3 3\n1 2 2\n3 2 -5\n1 1 7", -2 * a * b + 5 * b * c - 7 * a),
        ("ising", "1 2 2\n3 2 -5", -2 * a * b + 5 * b * c),
        ("ising", "0 1 2\n2 1 -5", -2 * a * b + 5 * b * c),
        ("coo", "# vartype=SPIN\n0 1 2\n1 2 -5e-1\n0 0 7", 2 * a * b - b * c / 2 + 7 * a),
        (
            "coo",
            "# vartype=BINARY\n0 1 2\n1 2 -5\n0 0 7",
            2 * x[0] * x[1] - 5 * x[1] * x[2] + 7 * x[0],
        ),
        ("coo", "# vartype=SPIN\n0 1 2\n1 2 1\n1 0 3\n2 2 1\n2 2 1", 5 * a * b + b * c + 2 * c),
        ("ising-plus", "7 8 2\n9 8 -5\n7 7 1", 2 * a * b - 5 * b * c + a),
        ("maxcut", "3 2\n0 1 2\n2 1 -5", 2 * a * b - 5 * b * c),
        ("maxcut", "3 3\n1 2\n2 3\n1 3", a * b + b * c + a * c),
        ("qubo", "3 3\n1 2 2\n2 1 1\n3 3 -4", 3 * x[0] * x[1] - 4 * x[2]),
        ("qubo", "p qubo 0 3 1 1\n1 1 -4\n1 2 3", 3 * x[1] * x[2] - 4 * x[1]),
        ("qubo-symmetric", "3 2\n1 2 2\n3 3 -4", 4 * x[0] * x[1] - 4 * x[2]),
    ]
    for format, text, expected in cases:
        np.testing.assert_allclose(total_energy(read(text, format), s), expected, atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", ", "),
        CLEAN.replace(" ", ";").replace("4;4\n", "4;4;\n") + ";;\n",
        "\n" + CLEAN.replace("\n", " \n\n  ").rstrip(),
        "# by me\nc DIMACS\n% Matrix Market\n" + CLEAN.replace("-2", "-2 # negative"),
        CLEAN.replace("1000", "1.0E+03").replace("0.25", "+25e-2").replace("-2", "−2"),
        "2D torus, made in 2024\n\nI J Weight\n" + CLEAN,
        '"4","4"\n"1","2","1.5"\n"2","3","-2"\n"3","4","0.25"\n"4.0","1.0","1000"\n',
        "weight,source,target\n1.5,1,2\n-2,2,3\n0.25,3,4\n1000,1,4\n",
        "0,1.5,0,1000\r\n1.5,0,-2,0\r\n0,-2,0,0.25\r\n1000,0,0.25,0\r\n",
        "\ufeff\n" + MARKET.upper() + CLEAN.replace("4 4", "4 4 4"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    saved, clean = read(text), read(CLEAN)
    assert (saved.checksum, saved.unit) == (clean.checksum, 0.25)


@pytest.mark.parametrize(
    ("text", "format", "message"),
    [
        (CLEAN.replace("4 4", "4 5"), "maxcut", "line 1: announces 5 edges, but 4"),
        (CLEAN.replace("3 4", "3 5"), "maxcut", "line 4: an index is outside 1 to 4"),
        (CLEAN.replace("3 4", "0 4"), "maxcut", "line 4: an index is outside"),
        ("# c\n\n" + CLEAN.replace("3 4", "2 1"), "maxcut", "line 6: repeats the pair of line 4"),
        (CLEAN.replace("-2", "NaN"), "maxcut", "line 3: '2 3 NaN'"),
        (CLEAN.replace("-2", "inf"), "ising", "line 3"),
        (CLEAN.replace(" -2", ""), "maxcut", "line 3"),
        (CLEAN.replace("2 3", "2.5 3"), "maxcut", "line 3"),
        (CLEAN.replace("3 4", "3 3"), "maxcut", "line 4: joins a vertex to itself"),
        (CLEAN.replace(" ", ";").replace(".", ","), "maxcut", "line 2: .* decimal point"),
        ("1 2 nan\n2 3 1", "ising", "line 1"),
        ("l 2 1\n2 3 1", "ising", "line 1"),
        ("0 1 1", "coo", "vartype"),
        ("2000000000 1\n1 2 1", "maxcut", "line 1: .* the limits are"),
        ("1 -2 1", "ising", "line 1: an index is outside"),
        ("2 1\n1 2 0", "maxcut", "every coupling is zero"),
        ("3 0\n", "maxcut", "has 0 edges"),
        ("", "maxcut", "no line of the form"),
        ("i,j\nNaN,2\n2,3\n3,4\n1,4", "maxcut", "'NaN,2', above line 3"),
        ("i,j,weight\n1,2,\n2,3,\n3,4,", "ising", "column 'weight' is empty"),
        (",i,j\n0,1,2\n1,2,3", "maxcut", "first column has no name"),
        ("0,1,2\n1,2,0.5\n2,3,-1.5\n3,4,1.0", "ising", "line 1: could be pandas' heading"),
        ("1;2;7\n2;3;1.200", "ising", "line 2: .* thousands or decimals"),
        ("1 2 1,5\n2 3 1,5\n3 4 2,5\n1 4 0,5", "qubo", "line 1: has a comma in a number"),
        ("0 1 2 1\n1 2 3 -1", "ising-plus", "line 1: .* three or more spins"),
        ("100 200\n1 2\n2 3\n3 4", "maxcut", "could be a header"),
        ("1 2\n2 3\n3 4", "qubo", "has no values"),
        ("0 1 {'J': 2}", "ising", "write_weighted_edgelist"),
        ("0 1 0 0\n2 0 0 0\n0 0 0 1\n0 0 1 0", "ising", r"entry \(0, 1\): has no equal entry"),
        ("# vartype=SPIN\n# vartype=BINARY\n0 1 1", "coo", "remove the line that is wrong"),
        ("p qubo 0 3 3 2\n0 0 1\n0 1 1", "qubo", "announces 5 edges, but 2"),
        ("3\n2 1\n1 2 1\n2 1\n1 2 1", "qubo", "announces 3 problems, but holds 2"),
        (MARKET + "3 3 2\n2 1 1\n1 2 1", "ising", "gives a pair from both ends"),
        (MARKET + "3 3 2\n2 1 1,5\n3 2 1", "ising", "line 3: has a comma in a number"),
        (MARKET + "3 3 2\n2 1 1", "ising", "announces 2 edges, but 1"),
        (MARKET + "3 4 1\n2 1 1", "ising", "square"),
        (MARKET.replace("real", "complex") + "2 2 1\n2 1 1 1", "ising", "complex.*only a real"),
        ("1 2 1e200\n2 3 1", "ising", "line 1: 1e.200 is not a number between"),
        ("1 2 1e12\n2 3 2.718281828\n3 4 3.14159265\n4 5 1.1", "ising", "span more than"),
        ("1 2 10000000000001\n2 3 10000000000002", "ising", "differ by 1 "),
        ("p edge 3 2\ne 1 2\ne 2 3", "maxcut", "is a DIMACS graph"),
        ("NAME: it\nNODE_COORD_SECTION\n1 565 575\n2 25 185", "ising", "TSPLIB"),
        ('{"linear_biases": [1, 2]}', "coo", "is JSON"),
        (gzip.compress(CLEAN.encode(), mtime=0), "maxcut", "end its name in .gz"),
        (pickle.dumps(np.eye(2)), "ising", "is a pickle"),
        (CLEAN.encode("utf-16"), "maxcut", "save it as UTF-8"),
        (CLEAN.encode("utf-16-le"), "maxcut", "save it as UTF-8"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line(read, text, format, message):
    with pytest.raises(gibbsga.InputError, match=f"graph: .*{message}"):
        read(text, format)


def test_a_line_is_counted_across_the_blocks_of_a_long_file(read):
    lines = [f"{spin} {spin + 1} 1 # bond" for spin in range(100_000)]
    assert read("\n".join(lines)).size == (100_001, 100_000, True)
    lines[90_000] = "90000 90001 1 7"
    with pytest.raises(gibbsga.InputError, match="line 90001: has more than"):
        read("\n".join(lines))


def test_decimal_values_stay_exact_where_binary_terms_cancel(read):
    instance = read("0 1 0.1\n0 2 0.2\n0 3 -0.3\n1 2 0.7", "qubo")
    assert (instance.unit, instance.is_rounded) == (0.025, False)


def one_of_twelve(penalty):
    """A QUBO that picks the cheapest of twelve, whose costs have no common divisor."""
    costs = np.random.default_rng(0).random(12)
    return np.triu(np.full((12, 12), 2 * penalty), 1) + np.diag(costs - penalty)


@pytest.mark.parametrize("penalty", [1, 30, 1000])
def test_a_mild_penalty_is_rounded_within_the_stated_bound(penalty):
    [problem] = read_problems(matrix := one_of_twelve(penalty), "qubo")
    errors = total_energy(problem.instance, 2 * np.eye(12) - 1) - np.diag(matrix)
    assert np.abs(errors).max() <= problem.instance.rounding < 0.02
    assert problem.instance.is_rounded


@pytest.mark.parametrize("penalty", 10.0 ** np.arange(4, 13))
def test_a_penalty_that_would_swamp_the_objective_is_refused(penalty):
    with pytest.raises(gibbsga.InputError, match="rounding would swamp those differences"):
        read_problems(one_of_twelve(penalty), "qubo")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def npy(array, **header):
    file = io.BytesIO()
    if header:
        np.lib.format.write_array_header_1_0(file, {"fortran_order": False, **header})
    else:
        np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (npy(np.array([[Trap()]])), "holds Python objects"),
        (npy(np.eye(4))[:-1], "is cut short"),
        (npy(None, descr="<f8", shape=(10**6, 10**6)), "is cut short"),
        (npy(np.eye(4) * 1j), "holds complex128"),
        (npy(np.ones((5, 3))), r"shape \(5, 3\)"),
        (npy(np.full((4, 4), np.nan)), r"entry \(0, 0\): nan"),
    ],
    ids=range(6),
)
def test_a_wrong_npy_file_is_refused(read, contents, message):
    with pytest.raises(gibbsga.InputError, match=message):
        read(contents, "ising")


def test_a_damaged_gzip_file_is_refused(read):
    with pytest.raises(gibbsga.InputError, match="not a whole gzip file"):
        read(gzip.compress(CLEAN.encode())[:-9], name="graph.gz")


@pytest.mark.slow
def test_input_beyond_the_limits_is_refused_under_a_cap_on_memory(tmp_path):
    def packed(start, piece, megabytes):  # gzip files may be joined end to end
        return gzip.compress(start) + gzip.compress(piece * (10**6 // len(piece))) * megabytes

    files = {
        "over the limit of 200 MB": packed(b"", b"1 2 1\n", 5000),
        "the limits are 5,000,000 edges": packed(b"", b"1 2\n", 190),
        "the limits are 20,000,000 lines": packed(b"", b"\n", 190),
        "1,048,576 characters": packed(b"", b"1 ", 190),
        "limit for a dense matrix": packed(npy(None, descr="|i1", shape=(10**4,) * 2), b"\1", 100),
        "the limits are 2 to": packed(f"{MARKET}9 9 {10**12}\n".encode(), b"\n", 1),
        "split it": packed(b"9000\n", b"1000000 1\n1 2 1\n", 1),
    }
    for number, contents in enumerate(files.values()):
        (tmp_path / f"{number}.gz").write_bytes(contents)
    script = f"""
import resource, psutil, gibbsga.files.problems as problems
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 600 * 10**6,) * 2)
for number in range({len(files)}):
    try:
        problems.read_problems(f"{{number}}.gz", "ising")
    except problems.sources.InputError as refusal:
        print(refusal)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    for message, line in zip(files, printed.splitlines(), strict=True):
        assert message in line


def test_a_sparse_matrix_beyond_the_limits_is_refused_before_it_is_converted():
    with pytest.raises(gibbsga.InputError, match="the limits are 2 to 1,000,000 spins"):
        read_problems(sparse.coo_array(([1], ([0], [1])), (10**12, 10**12)), "ising")


@pytest.mark.parametrize(("name", "ground"), PUBLISHED.items())
def test_the_search_finds_published_ground_states(published, name, ground):
    path, coo = published / "instances" / name, name.endswith(".coo")
    model = {"kind": "file", "path": path, "format": "coo" if coo else "maxcut"}
    runs = gibbsga.run(
        {"generations": 10, "ga": {"sigma": 2, "p_c": 0.1, "p_m": 0.01}, "models": {"it": model}}
    )
    assert (runs["ground_energy"] * runs["n"]).item() == pytest.approx(ground, rel=1e-14)
    spins, rows = gibbsga.best_spins(runs, "it"), np.loadtxt(path, skiprows=1)
    first, second = rows[:, :2].astype(int).T - (not coo)
    assert rows[:, 2] @ (spins[first] * spins[second]) == ground
