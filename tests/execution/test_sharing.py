import threading
from concurrent.futures import ThreadPoolExecutor

from gibbsga.execution.sharing import shared


def test_threads_share_a_value_by_its_key_for_as_long_as_one_uses_it():
    built, everyone = [], threading.Barrier(6, timeout=60)

    def use(key):
        with shared(key, lambda: built.append(key) or [key]) as value:
            everyone.wait()
            return value

    with ThreadPoolExecutor(6) as pool:
        for rounds in (1, 2):
            assert list(pool.map(use, "ababab")) == [["a"], ["b"]] * 3
            assert sorted(built) == ["a"] * rounds + ["b"] * rounds
