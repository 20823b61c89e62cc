import os
from pathlib import Path

import moderngl
import pytest
from hypothesis import settings

import arfeatures as ar
from arfeatures import demo
from arfeatures.gl.context import best_driver
from tests.scenes import artwork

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
    return ar.images.load(demo.POSTER)


@pytest.fixture(scope="session")
def targets(poster):
    return ar.compile_targets({"poster": poster, "art": artwork(1)}, {"poster": 0.2, "art": 0.2}, "cpu")


@pytest.fixture(params=["cpu", "gl"])
def backend(request):
    return request.param


@pytest.fixture
def host():
    """A context as an application would hold it: current in this thread."""
    ctx = moderngl.create_context(330, standalone=True, **best_driver().settings)
    yield ctx
    ctx.release()
