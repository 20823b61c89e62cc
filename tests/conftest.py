import os
from pathlib import Path

import moderngl
import pytest
from hypothesis import settings

import arfeatures as ar
from arfeatures.gl.context import Device, best_driver
from tests.scenes import artwork, portrait_poster

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Public evaluation data, which is not ours to ship."""
    folder = os.environ.get("ARFEATURES_DATA")
    if not folder:
        pytest.skip("ARFEATURES_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def poster():
    return portrait_poster()


@pytest.fixture(scope="session")
def targets(poster):
    return ar.compile_targets({"poster": poster, "art": artwork(1)}, {"poster": 0.2, "art": 0.2}, "cpu")


@pytest.fixture(params=["cpu", "gl"])
def backend(request):
    return request.param


@pytest.fixture
def host():
    """A context as an application would hold it: current in this thread."""
    ctx = moderngl.create_context(standalone=True, **best_driver().settings)
    yield ctx
    error = ctx.error
    ctx.release()
    assert error == "GL_NO_ERROR"


def pytest_collection_modifyitems(items):
    """Marks as `gl` the tests that .ci/run repeats on each kind of driver, and `compute` those that need OpenGL 4.3."""
    for item in items:
        values = [v for v in getattr(getattr(item, "callspec", None), "params", {}).values() if isinstance(v, str)]
        if {"gl", "fragment", "compute"} & {*values} or {"host", "compositor", "gpu"} & {*item.fixturenames}:
            item.add_marker("gl")
        if "compute" in values:
            item.add_marker("compute")


@pytest.fixture(autouse=True, scope="session")
def gl_errors_fail():
    def checked(device, *arguments):
        result = work(device, *arguments)
        if (error := device.ctx.error) != "GL_NO_ERROR":
            pytest.fail(error)
        return result

    work = Device._work
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Device, "_work", checked)
        yield
