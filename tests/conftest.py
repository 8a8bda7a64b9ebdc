import gc
import os

import pytest
from hypothesis import HealthCheck, settings
from internals import patch
from projects import Project

pytest_plugins = ["servers", "scanning"]

os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # So that no test reaches AWS by mistake.
    AWS_EC2_METADATA_DISABLED="true",
    DO_NOT_TRACK="1",
    KEDRO_DISABLE_TELEMETRY="true",
    OPENLINEAGE_DISABLED="true",
)
for name in ("CATALOG_ENV", "CATALOG_CACHE", "KEDRO_ENV", "AWS_PROFILE", "AWS_SESSION_TOKEN"):
    os.environ.pop(name, None)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """What is imported and collected stays, so no garbage collection need look at it."""
    gc.freeze()
    gc.set_threshold(5000)


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    """As in a new process. What an earlier test remembered would hide a leak, and slow each build."""
    patch(monkeypatch, "known_secrets", [])


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, which is the working directory."""
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Project(root)
