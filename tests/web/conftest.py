import pytest

from bench.browsing import serving
from tests.web.cluster_logs import write_cluster_logs
from tests.web.logs import write_logs


@pytest.fixture(scope="session")
def served_archive(tmp_path_factory, index_of):
    return index_of(write_logs(tmp_path_factory.mktemp("web") / "logs"))


@pytest.fixture(scope="session")
def server(served_archive):
    with serving(served_archive.path) as started:
        yield started


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, index_of):
    return index_of(write_cluster_logs(tmp_path_factory.mktemp("cluster") / "logs"), timezone="UTC")
