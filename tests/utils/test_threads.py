from threading import Event, Thread

from threadpoolctl import OpenBLASController, ThreadpoolController

from sktexture._utils import limit_threads


def test_the_last_caller_to_finish_restores_the_thread_count():
    blas = ThreadpoolController().select(user_api="blas")
    entered, may_exit, observed = Event(), Event(), []

    def get_thread_counts():
        return {library.num_threads for library in blas.lib_controllers}

    def hold_limit():
        with limit_threads():
            entered.set()
            may_exit.wait()
            observed.append(get_thread_counts())

    with blas.limit(limits=2):
        OpenBLASController.clear_controlling_thread()
        other = Thread(target=hold_limit)
        with limit_threads():
            other.start()
            entered.wait()
        may_exit.set()
        other.join()
        assert (observed, get_thread_counts()) == ([{1}], {2})
