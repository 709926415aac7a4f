"""Reading other optimisers' logs into runs."""

import gzip
import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from deap import tools
from hypothesis import given, settings
from hypothesis import strategies as st

import gibbsga
from gibbsga.files.logs.columns import Columns
from gibbsga.files.logs.runs import read_runs
from gibbsga.files.logs.sources import Layout

T = np.arange(0, 301)
ENERGY = np.round(-0.7 * T / (T + 20), 6)
CLEAN = "gen,avg\n" + "".join(f"{t},{ENERGY[t]}\n" for t in T)
BARE = "".join(f"{energy}\n" for energy in ENERGY)
MEMBERS = ENERGY[:40, None] + np.random.default_rng(0).normal(0, 0.1, (40, 25))


def read(log, column="avg", generation=None, instances=None, **options):
    layout = dict.fromkeys(Layout._fields[1:]) | {"decimal": "."}
    layout |= {key: options.pop(key) for key in layout if key in options}
    return read_runs(log, Layout(Columns(column, generation, options), **layout), instances)


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "log.csv").write_bytes(text.encode())
        return read(tmp_path / "log.csv", **options)

    return write_and_read


def assert_rows(run, generations, values, rtol=1e-12):
    np.testing.assert_array_equal(run.rows["generation"], generations)
    np.testing.assert_allclose(run.rows["value"], values, rtol=rtol)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", "    "), {}),
        (CLEAN.replace(",", ", "), {}),
        (CLEAN.replace(",", ";") + ";\n", {}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
        (CLEAN.replace("gen,avg", '"Gen","AVG"'), {}),
        ("My GA: avg by gen\n# gen, avg\n\n" + CLEAN.replace("\n5,", "\n\n# restart\n5,"), {}),
        ("# " + CLEAN, {}),
        (CLEAN.replace("\n100,", "\ngen,avg\n100,"), {}),
        ("| gen | avg |\n|---|---|\n" + "".join(f"| {t} | {ENERGY[t]} |\n" for t in T), {}),
        ("gen;avg\n" + "".join(f"{t};({ENERGY[t]},)\n" for t in T), {}),
        (BARE, {}),
        (BARE.replace("\n", "\r\r\n"), {}),
        (BARE.replace(".", ","), {"decimal": ","}),
        ("My GA\n\nAvg\n" + BARE + "\n\n", {}),
        (CLEAN.replace("gen,", "epoch,"), {"generation": "Epoch"}),
        (
            "gen,avg\n"
            + "".join(f"{t:.1f},[{energy:.5E}]\n" for t, energy in zip(T, ENERGY, strict=True)),
            {},
        ),
    ],
)
def test_a_log_as_people_save_it_reads_like_a_clean_one(read_text, text, options):
    [run] = read_text(text, **options)
    assert_rows(run, T, ENERGY)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gen,avg\n0,0\n\n1,nan\n", "line 4: avg = 'nan'"),
        ("title\ngen,avg\n0,0\n1,\n", "line 4: avg = ''"),
        ("gen;avg\n0;0\n1;-0,5\n", "line 3: .*--decimal"),
        ("title\ngen,avg\n0,0\n1,-0,5\n", "line 4"),
        ("gen,avg\n0,0,5\n1,0,5\n", "line 2"),
        ("gen avg min\n0 0 0\n1 5\n", "line 3: has fewer than 3 cells"),
        ("gen,avg\n0,0\n1,0\n2,0\ngen,avg\n1,0\n", "line 6: the generation comes round again"),
        ("0\n1\n\n3\n", "line 3: is a gap"),
        ("nan\n1\n2\n", "line 1: avg = 'nan'"),
        ("#DIV/0!\n1\n2\n", "line 1: avg = '#DIV/0!'"),
        ('""\n1\n2\n', "line 1: avg = ''"),
        ("gen mean\n0 0\n1 0\ngen avg\n0 0\n1 0\n", "line 2: holds numbers above the heading"),
        ("best\n1\n2\n", "no line names both 'avg'"),
        ("0 0.5\n1 0.6\n", "no line names both 'avg'"),
        ("avg,min\n0,0\n1,0\n", "no line names both 'avg'"),
        ("gen,avg\n0,0\n1e16,0\n", "line 3: gen is not a whole number from 0 to 10"),
        ("gen,avg\n0,0\n1.5,0\n", "line 3: gen is not a whole number"),
        ("gen,avg\n0,0\n1,0\n0,0\n", "line 4: the generation comes round again"),
        ("gen,mean\n0,0\n", "no line names both 'avg'"),
        ("gen,avg,AVG\n0,0,0\n", "2 columns named 'avg'"),
        ("gen,avg\n", "has no rows"),
        ("gen,avg\n0,0\n1,(0.5)\n", "line 3: avg"),
        ("gen,avg\n0,0\n#N/A,0\n2,0\n", "line 3: gen"),
    ],
)
def test_a_wrong_log_is_refused_with_its_line_or_column(read_text, text, message):
    with pytest.raises(gibbsga.InputError, match=f"log.csv: .*{message}"):
        read_text(text)


def test_pymoos_table_holds_what_its_populations_held(read_text, capsys):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    means = [[], []]
    for seed, kept in enumerate(means):
        minimize(
            get_problem("sphere"),
            GA(pop_size=8),
            ("n_gen", 5),
            seed=seed,
            verbose=True,
            callback=lambda ga, kept=kept: kept.append(ga.pop.get("F").mean()),
        )
    runs = read_text(capsys.readouterr().out, column="f_avg")
    for run, expected in zip(runs, means, strict=True):
        assert_rows(run, range(5), expected, rtol=1e-6)


NAMES = st.text("abcdef", min_size=1, max_size=14)


@settings(max_examples=25)
@given(
    st.dictionaries(
        NAMES, st.lists(NAMES, min_size=1, max_size=3, unique=True), min_size=1, max_size=3
    ),
    st.booleans(),
    st.booleans(),
)
def test_every_column_of_deaps_chapters_is_found(tmp_path_factory, chapters, headed, streamed):
    path, rng = tmp_path_factory.getbasetemp() / "logbook.txt", np.random.default_rng(0)
    books, lines = [tools.Logbook(), tools.Logbook()], []
    for book in books:
        book.header = ["gen", *chapters, "nevals"]
        for name, statistics in chapters.items():
            book.chapters[name].header = statistics if headed else None
        for t in range(3):
            record = {
                name: {key: float(10 ** rng.uniform(-2, 8)) for key in statistics}
                for name, statistics in chapters.items()
            }
            book.record(gen=t, nevals=30, **record)
            lines += [book.stream] * streamed
        lines += [str(book)] * (not streamed)
    path.write_text("\n".join(lines))
    for name, statistics in chapters.items():
        for run, book in zip(read(path, f"{name}.{statistics[-1]}"), books, strict=True):
            assert_rows(run, range(3), book.chapters[name].select(statistics[-1]), rtol=5e-6)


def test_columns_that_were_moved_from_under_their_chapters_are_refused(read_text):
    book = tools.Logbook()
    book.header = ["gen", "fitness", "size"]
    for t in range(2):
        book.record(gen=t, fitness={"avg": 1.0, "max": 2.0}, size={"avg": 3.0, "max": 4.0})
    assert_rows(*read_text(str(book), column="size.avg"), [0, 1], [3, 3])
    for chapter in book.chapters.values():
        chapter.header = ["avg", "max"]
    lines = str(book).split("\n")
    turned = ["\t".join(line.split("\t")[::-1]) for line in lines[2:]]
    with pytest.raises(gibbsga.InputError, match=r"line 3: .* do not stand over their columns"):
        read_text("\n".join(lines[:2] + turned), column="fitness.avg")


def test_a_name_that_two_chapters_share_is_refused_with_both(read_text):
    book = tools.Logbook()
    book.record(gen=0, fitness={"avg": 1.0}, size={"avg": 2.0})
    with pytest.raises(gibbsga.InputError, match=r"fitness\.avg and size\.avg"):
        read_text(str(book))


@pytest.mark.parametrize(
    ("heading", "column"),
    [
        ("evaluations raw_y x0", "raw_y"),
        ('"function evaluation" "current f(x)" "x0"', "current f(x)"),
    ],
)
def test_iohprofiler_repeats_its_heading_for_each_run(read_text, heading, column):
    text = f"{heading}\n1 2.0 1\n6 4.0 1\n{heading}\n1 3.0 0\n2 5.0 1\n900 6.0 0\n"
    first, second = read_text(text, column=column)
    assert_rows(first, [0, 5], [2, 4])
    assert_rows(second, [0, 1, 899], [3, 5, 6])
    assert_rows(read_text(text, column=column, counted_from=0)[0], [1, 6], [2, 4])


def grid(**axes):
    """A log with a row for each combination, generation by generation."""
    table = pd.DataFrame(itertools.product(range(6), *axes.values()), columns=["gen", *axes])
    return table.assign(avg=np.arange(len(table)) / 7)


def shapes(runs):
    return [(run.optimiser, run.instance, len(run.rows)) for run in runs]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (grid(Algorithm=["a", "b"], run_id=[0, 1]), [(name, 0, 6) for name in "aabb"]),
        (grid(config=["a", "b"], individual=range(3)), [("a", 0, 18), ("b", 0, 18)]),
        (grid(p_m=[0.1, 0.2]), [("p_m=0.1", 0, 6), ("p_m=0.2", 0, 6)]),
        (grid(solver=["a"], p_m=[0.1, 0.2]), [("a, p_m=0.1", 0, 6), ("a, p_m=0.2", 0, 6)]),
        (grid(config=["a", "b"])[:-3], [("a", 0, 5), ("b", 0, 4)]),
        (
            grid(config=["a", "b"]).eval("size = gen * 0 + (config == 'a')"),
            [("a", 0, 6), ("b", 0, 6)],
        ),
        (grid(run=range(4)).eval("sigma = 2 + run // 2"), [(f"sigma={s}", 0, 6) for s in "2233"]),
        (grid(seed=[2**60, 2**60 + 1]), [("", 0, 6)] * 2),
        (grid(disorder=[7, 3], seed=[0]), [("", 1, 6), ("", 0, 6)]),
        (grid(member=range(3)).sort_values(["member", "gen"]), [("", 0, 18)]),
    ],
)
def test_columns_that_tell_series_apart_are_never_averaged(read_text, table, expected):
    assert shapes(read(table)) == shapes(read_text(table.to_csv())) == expected


def test_unlabelled_rows_are_not_taken_for_members_in_silence(caplog):
    read(grid(individual=range(2)))
    assert not caplog.text
    assert shapes(read(grid(algorithm="ab").assign(algorithm=None))) == [("", 0, 12)]
    assert "2 rows of a generation are read as the members" in caplog.text


def test_a_label_is_the_same_however_its_accents_are_stored():
    table = grid(solver=["\xe9"])
    table.loc[0, "solver"] = "e\u0301"
    assert shapes(read(table)) == [("\xe9", 0, 6)]


def test_a_packed_log_is_read_up_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("gibbsga.files.logs.tables._MOST_MEGABYTES", 1)
    (tmp_path / "log.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_rows(*read(tmp_path / "log.gz"), T, ENERGY)
    (tmp_path / "log.gz").write_bytes(gzip.compress(CLEAN.encode() + b"\n" * 10**6))
    with pytest.raises(gibbsga.InputError, match="over the limit of 1 MB"):
        read(tmp_path / "log.gz")


def test_a_setting_that_differs_between_files_gives_a_row_each_unless_it_marks_runs():
    logs = [grid(sigma=[2]), grid(sigma=[4])]
    assert [run.optimiser for run in read(logs)] == ["sigma=2", "sigma=4"]
    assert [run.optimiser for run in read(logs, run=["Sigma"])] == ["", ""]


def test_numbered_series_of_an_unknown_kind_must_be_named():
    table = grid(k=[1, 2])
    with pytest.raises(gibbsga.InputError, match=r"'k' tells 2 series apart.*--member-column"):
        read(table)
    assert shapes(read(table, member=["k"])) == [("", 0, 12)]
    assert shapes(read(table, run=["k"])) == [("", 0, 6)] * 2
    assert shapes(read(table, optimiser=["k"])) == [("k=1", 0, 6), ("k=2", 0, 6)]
    with pytest.raises(gibbsga.InputError, match="'config' tells 2 series apart"):
        read(grid(config=["a", "a", "b"]).drop(index=3))


def test_measurements_of_members_are_not_taken_for_labels():
    table, rng = grid(individual=range(20)), np.random.default_rng(0)
    table = table.assign(
        x0=rng.integers(0, 2, len(table)),
        age=rng.integers(0, table["gen"] + 1),
        genome=list(rng.integers(0, 2, (len(table), 4))),
        best=table.groupby("individual")["avg"].cummin() + table["gen"] // 2,
        phase=np.where(table["gen"] < 3, "early", "late"),
    )
    assert shapes(read(table)) == shapes(read(table.drop(columns="individual"))) == [("", 0, 120)]


@pytest.mark.parametrize("log", [MEMBERS, list(MEMBERS), np.sort(MEMBERS).tolist(), MEMBERS[:15]])
def test_generations_by_members_are_not_mistaken_for_runs(log):
    with pytest.raises(gibbsga.InputError, match="dims="):
        read(log)
    [run] = read(log, dims=("generation", "member"))
    assert_rows(run, np.repeat(range(len(log)), 25), np.ravel(log))


def test_arrays_of_runs():
    labelled = xr.DataArray(MEMBERS, {"generation": T[:40]}, ("generation", "seed"))
    for runs in (read(MEMBERS.T), read(MEMBERS, dims=("generation", "run")), read(labelled)):
        for run, values in zip(runs, MEMBERS.T, strict=True):
            assert_rows(run, range(40), values)
    assert shapes(read([MEMBERS] * 2, dims=("generation", "member"))) == [("", 0, 1000)] * 2
    with pytest.raises(gibbsga.InputError, match="dims="):
        read(np.array([MEMBERS] * 2))


@pytest.mark.parametrize("log", [[], 3.0, None, {"gen": [0, 1]}, [[0, 1], []], [0, "x"], [0, [1]]])
def test_what_is_no_log_is_refused(log):
    with pytest.raises(gibbsga.InputError):
        read(log)


GRAPHS = ["data/g1.txt", "data/g2.txt.gz", "data/g10.txt"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["g10_a.csv", "g1_a.csv", "g1_b.csv", "G2-a.csv"], [2, 0, 0, 1]),
        (["a.csv", "b.csv", "c.csv"], [0, 1, 2]),
        (["run1.csv", "run2.csv", "run10.csv"], [0, 1, 2]),
        (["run1.csv", "run10.csv", "run2.csv"], "another order"),
        (["g2.csv", "b.csv", "c.csv"], "another order"),
        (["a.csv", "b.csv"], "3 instances, and the logs number 2"),
    ],
)
def test_logs_find_their_instances_by_name_or_by_place(tmp_path, monkeypatch, names, expected):
    monkeypatch.chdir(tmp_path)
    for name in names:
        grid().to_csv(name)
    if isinstance(expected, str):
        with pytest.raises(gibbsga.InputError, match=expected):
            read(names, instances=GRAPHS)
    else:
        assert [run.instance for run in read(names, instances=GRAPHS)] == expected


def test_rows_find_their_instances_by_name_or_by_number():
    for cells in (["g10", "g1.txt", "data/g2.txt.gz"], [10, 1, 2]):
        assert [run.instance for run in read(grid(graph=cells), instances=GRAPHS)] == [2, 0, 1]
    for cells, instances in ((["g1", "g3"], GRAPHS), ([1, 2], GRAPHS), (["g1", "g2"], GRAPHS[:1])):
        with pytest.raises(gibbsga.InputError, match="has 2 instances"):
            read(grid(graph=cells), instances=instances)
