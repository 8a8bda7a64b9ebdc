"""moto's S3 in a process of its own, so that no client that holds the GIL can stall it.

Each line on stdin is a call of one of `Doors`' methods, answered by a line on stdout.
It ends when stdin does.
"""

import json
import logging
import sys
import threading

from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends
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


class Doors:
    def __init__(self):
        self.app = create_backend_app("s3")
        self.backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self.doors = {}

    def open(self, bucket, keys):
        self.backend.create_bucket(bucket, "us-east-1")
        self.doors[bucket] = Door(self.app, keys)
        return self.doors[bucket].server.port

    def close(self, bucket):
        self.doors[bucket].server.shutdown()
        self.doors[bucket].server.server_close()

    def put(self, bucket, objects):
        for name, content in objects.items():
            self.backend.put_object(bucket, name, content.encode("latin-1"))

    def get(self, bucket):
        keys = self.backend.get_bucket(bucket).keys
        return {name: keys[name].value.decode("latin-1") for name in sorted(keys)}

    def requests(self, bucket):
        seen, self.doors[bucket].requests = self.doors[bucket].requests, []
        return seen

    def fail_uploads(self, bucket, fail):
        self.doors[bucket].uploads_fail = fail


if __name__ == "__main__":
    logging.disable(logging.INFO)
    doors = Doors()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(doors, method)(*arguments)), flush=True)
