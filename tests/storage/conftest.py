import pytest
from servers import Bucket


@pytest.fixture(params=["moto", "minio"])
def s3(request, monkeypatch):
    """Here, each test of S3 also runs on a real server."""
    bucket = Bucket(request.getfixturevalue("s3_server" if request.param == "moto" else "minio_server"))
    if request.param == "minio":
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", bucket.key)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", bucket.secret)
    yield bucket
    bucket.stop()
