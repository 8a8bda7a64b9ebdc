"""Ports to an S3 store, in a process of their own, so that no client that holds the GIL can stall them.

The store is moto, or the MinIO whose address, key and secret are the arguments.
Each line on stdin is a call of one of `Doors`' methods, answered by a line on stdout.
It ends when stdin does.
"""

import json
import logging
import sys
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection

from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response


class Door:
    """A port to the store, which notes its requests, checks their key and can fail their uploads."""

    def __init__(self, store, keys):
        self.store, self.keys = store, keys
        self.requests = []
        self.uploads_fail = False
        self.server = make_server("127.0.0.1", 0, self, threaded=True)
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def __call__(self, environ, start_response):
        request = Request(environ)
        self.requests.append([request.method, request.full_path, request.headers.get("Range")])
        if not any(f"Credential={key}/" in request.headers.get("Authorization", "") for key in self.keys):
            answer = refusal(403, "InvalidAccessKeyId", "The key is not known")
        elif self.uploads_fail and request.method == "PUT":
            request.get_data()
            answer = refusal(400, "IncompleteBody", "The upload was cut short")
        else:
            answer = self.store
        return answer(environ, start_response)


def refusal(status, code, message):
    return Response(f"<Error><Code>{code}</Code><Message>{message}</Message></Error>", status)


class Moto:
    def __init__(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.moto_server.werkzeug_app import create_backend_app
        from moto.s3.models import s3_backends

        self.app = create_backend_app("s3")
        self.backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]

    def create(self, bucket):
        self.backend.create_bucket(bucket, "us-east-1")

    def put(self, bucket, name, content):
        self.backend.put_object(bucket, name, content)

    def objects(self, bucket):
        keys = self.backend.get_bucket(bucket).keys
        return {name: keys[name].value for name in sorted(keys)}


class Minio:
    def __init__(self, address, key, secret):
        from botocore.session import Session

        self.address = address
        login = {"aws_access_key_id": key, "aws_secret_access_key": secret}
        self.client = Session().create_client("s3", "us-east-1", endpoint_url=f"http://{address}", **login)
        deadline = time.monotonic() + 60
        while not self.is_ready():
            assert time.monotonic() < deadline, "MinIO did not start"
            time.sleep(0.05)

    def is_ready(self):
        with suppress(OSError), closing(HTTPConnection(self.address)) as connection:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200

    def app(self, environ, start_response):
        """Passes the request on as it was signed."""
        request = Request(environ)
        body, chunked = request.get_data(), "Transfer-Encoding" in request.headers
        with closing(HTTPConnection(self.address)) as connection:
            target = environ["RAW_URI"]
            connection.request(request.method, target, body, dict(request.headers), encode_chunked=chunked)
            answer = connection.getresponse()
            own = ("transfer-encoding", "connection", "date", "server")
            headers = [each for each in answer.getheaders() if each[0].lower() not in own]
            start_response(f"{answer.status} {answer.reason}", headers)
            return [answer.read()]

    def create(self, bucket):
        self.client.create_bucket(Bucket=bucket)

    def put(self, bucket, name, content):
        self.client.put_object(Bucket=bucket, Key=name, Body=content)

    def objects(self, bucket):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        names = [each["Key"] for page in pages for each in page.get("Contents", ())]
        return {name: self.client.get_object(Bucket=bucket, Key=name)["Body"].read() for name in names}


class Doors:
    def __init__(self, store):
        self.store = store
        self.doors = {}

    def open(self, bucket, keys):
        self.store.create(bucket)
        self.doors[bucket] = Door(self.store.app, keys)
        return self.doors[bucket].server.port

    def close(self, bucket):
        self.doors[bucket].server.shutdown()
        self.doors[bucket].server.server_close()

    def put(self, bucket, objects):
        for name, content in objects.items():
            self.store.put(bucket, name, content.encode("latin-1"))

    def get(self, bucket):
        return {name: each.decode("latin-1") for name, each in self.store.objects(bucket).items()}

    def requests(self, bucket):
        seen, self.doors[bucket].requests = self.doors[bucket].requests, []
        return seen

    def fail_uploads(self, bucket, fail):
        self.doors[bucket].uploads_fail = fail


if __name__ == "__main__":
    logging.disable(logging.INFO)
    doors = Doors(Minio(*sys.argv[1:]) if sys.argv[1:] else Moto())
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(doors, method)(*arguments)), flush=True)
