import pytest
from threadpoolctl import threadpool_limits

from victre_py.device import open_device

SPREAD_OUT = "test_many_seeds.py"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share fixtures go to one worker, so that each fixture is made once.

    Tests in no group are handed out last, one by one, so that the workers end together.
    """
    for item in items:
        if item.path.name != SPREAD_OUT:
            folder = item.path.parent
            group = folder if (folder / "conftest.py").exists() else item.path
            item.add_marker(pytest.mark.xdist_group(str(group)))


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Test workers already fill the cores."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="session")
def device():
    """The GPU if there is one, so that the same tests check both processors."""
    return open_device("auto")
