"""Installing, interrupting and closing."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import arfeatures as ar
from tests.scenes import artwork, names, pose, run_python, shoot

TRACKING = """
import arfeatures as ar; from arfeatures import demo
targets, frames = ar.compile_targets(demo.POSTER), [frame for frame, _ in demo.clip(3)]
"""


@pytest.fixture
def installed(tmp_path):
    """A copy of the package, with a small loop that uses another file's constant."""
    root = Path(ar.__file__).parent
    shutil.copytree(root, package := tmp_path / "arfeatures", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(root.parent / "glsl", package / "glsl", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "value.py").write_text("VALUE = 1")
    (package / "loop.py").write_text("from .native import jit\nfrom .value import VALUE\n@jit\ndef f(): return VALUE")
    script = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from arfeatures.loop import f;"
    return package, script + "print(f(), sum(f.stats.cache_hits.values()))"


def test_an_upgrade_leaves_no_old_machine_code(installed):
    package, script = installed
    assert [run_python(script).stdout for _ in range(2)] == ["1 0\n", "1 1\n"]
    (package / "value.py").write_text("VALUE = 22")
    assert run_python(script).stdout == "22 0\n"


def test_processes_that_start_together_compile_a_loop_once(installed):
    _, script = installed
    with ThreadPoolExecutor(3) as pool:
        assert sorted(done.stdout for done in pool.map(run_python, [script] * 3)) == ["1 0\n", "1 1\n", "1 1\n"]


def test_nothing_needs_to_be_writable(installed):
    package, script = installed
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()  # permissions would not stop root
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), os.devnull)
    assert [run_python(script, **nowhere).stdout for _ in range(2)] == ["1 0\n"] * 2


def test_a_hosts_own_numba_functions_compile_beside_ours():
    done = run_python(
        "import arfeatures, numba; exec('def two(): return 2', own := {}); print(numba.njit(own['two'])())"
    )
    assert (done.stdout, done.stderr) == ("2\n", "")


def test_compiling_leaves_numba_and_the_collector_as_they_were(installed):
    before = "import gc; from numba.core.types.functions import BaseFunction as F; own = F.get_call_type;"
    done = run_python(f"{before}{installed[1]}; print(F.get_call_type is own, gc.isenabled())")
    assert done.stdout == "1 0\nTrue True\n"


def test_the_warm_up_compiles_the_forms_that_tracking_calls():
    done = run_python(f"""
import runpy; runpy.run_module("arfeatures.warm_up", run_name="__main__")
from arfeatures.register import planar, refit, round
from arfeatures.verify import residuals
loops = planar._fit, refit.normal_equations, round._run, residuals._compare, residuals._outline
print(*(len(loop.signatures) for loop in loops))
{TRACKING}
assert ar.Tracker(targets).locate(frames[0])
print(*(len(loop.signatures) for loop in loops))""")
    assert done.stdout == "1 1 1 1 1\n" * 2


def test_a_tracking_thread_may_outlive_the_main_thread(backend):
    done = run_python(f"""{TRACKING}
import threading
def follow():
    threading.main_thread().join()
    with ar.Tracker(targets, backend={backend!r}) as tracker:
        print(sum(len(tracker.process(frames[0])) for _ in range(25)), len(tracker.submit(frames[0]).result()))
threading.Thread(target=follow).start()""")
    assert (done.stdout, done.stderr, done.returncode) == ("25 1\n", "", 0)


@pytest.mark.skipif(os.name != "posix", reason="needs interval timers")
def test_ctrl_c_is_a_keyboard_interrupt_and_the_tracker_works_on():
    done = run_python(f"""{TRACKING}
import random, signal
tracker = ar.Tracker(targets)
[tracker.process(frame) for frame in frames * 9]
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(0)
for _ in range(600):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 2e-3))
        [tracker.process(frame) for frame in frames * 30]
    except KeyboardInterrupt:
        pass
signal.setitimer(signal.ITIMER_REAL, 0)
print(len(tracker.process(frames[0])))""")
    assert (done.stdout, done.returncode) == ("1\n", 0), done.stderr


def test_a_callback_may_close_with_a_frame_submitted(targets, poster, backend):
    frame, futures = shoot((poster, pose())), []
    tracker = ar.Tracker(targets, backend=backend)
    tracker.on_found = lambda _: (futures.append(tracker.submit(frame)), tracker.close())
    (thread := threading.Thread(target=tracker.process, args=(frame,), daemon=True)).start()
    thread.join(60)
    assert not thread.is_alive() and isinstance(futures[0].exception(60), ar.ArFeaturesError)


@pytest.mark.parametrize("call", ["submit", "locate"])
def test_a_call_that_races_close_gets_our_error(targets, poster, backend, call):
    def flood():
        while True:
            getattr(tracker, call)(frame)
            started.set()

    frame = shoot((poster, pose()))[::4, ::4]
    for _ in range(8):
        tracker, started = ar.Tracker(targets, backend=backend), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            flooding = pool.submit(flood)
            assert started.wait(60)
            tracker.close()
            assert isinstance(flooding.exception(60), ar.ArFeaturesError)


def test_events_stay_paired_when_a_callback_raises(targets, poster):
    def on_found(track):
        found.append(track)
        raise ValueError

    found, lost = [], []
    tracker = ar.Tracker(targets, on_found=on_found, on_lost=lost.append)
    with pytest.raises(ValueError):
        tracker.process(shoot((poster, pose(0.6, x=-0.13)), (artwork(1), pose(0.6, x=0.13))))
    tracker.process(shoot())
    assert names(found) == names(lost) and len(found) == 1
