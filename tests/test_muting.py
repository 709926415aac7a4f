import threading
import warnings

from gibbsga.muting import muted


def test_threads_that_mute_at_once_leave_the_filters_as_they_were():
    before, second_is_in, first_is_out = warnings.filters[:], threading.Event(), threading.Event()

    def second():
        with muted("second"):
            second_is_in.set()
            first_is_out.wait()

    with muted("first"):
        (thread := threading.Thread(target=second)).start()
        second_is_in.wait(0.2)
    first_is_out.set()
    thread.join()
    assert warnings.filters == before
