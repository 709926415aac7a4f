"""Instance files, clean, as people save them, and wrong."""

import numpy as np
import pytest

import gibbsga
from gibbsga.files.problems import read_instance
from support import every_configuration, total_energy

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
    def read(text, format="maxcut", encoding="utf-8"):
        (tmp_path / "graph").write_bytes(text.encode(encoding))
        return read_instance(tmp_path / "graph", format)

    return read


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
    ],
)
def test_a_wrong_file_is_refused_with_its_line(read, text, format, message):
    with pytest.raises(gibbsga.InputError, match=f"graph: .*{message}"):
        read(text, format)


def test_another_encoding_is_named(read):
    with pytest.raises(gibbsga.InputError, match="save it as UTF-8"):
        read(CLEAN, encoding="utf-16")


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
