import pytest

from tests.support.cloud import client_with_quotas


@pytest.fixture(params=["folder", "cloud"])
def location(request, folder):
    """Each test here runs on a folder, and on a shared client that has Chroma Cloud's quotas."""
    if request.param == "folder":
        yield folder
    else:
        with client_with_quotas() as client:
            yield client
