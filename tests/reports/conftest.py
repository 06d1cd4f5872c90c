from functools import partial

import pytest


@pytest.fixture
def cluster_of(archive_of):
    """As `archive_of`, for logs whose stamps are in UTC."""
    return partial(archive_of, timezone="UTC")


@pytest.fixture
def verdict_of(cluster_of):
    """Indexes some files, of which one is a job's log, and gives the row of its only attempt."""

    def verdict(files, **options):
        [row] = cluster_of(files, **options).why().to_pylist()
        return row

    return verdict
