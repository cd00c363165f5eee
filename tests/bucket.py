"""A stand-in for Cloud Storage on loopback, for the real clients. Like a bucket, it has only whole objects."""

import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Lock, Thread
from urllib.parse import parse_qsl, unquote, urlsplit

import fsspec
import pytest

NAME = "stand-in"
ROUTE = re.compile(r"(?:/\w+)?/storage/v1/b/([^/]+)(/o)?/?([^/]*)(?:/moveTo/o/(.+))?")


class Bucket(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            try:
                status, content, *headers = self.answer(body)
            except Exception as error:  # The clients would try again for minutes.
                status, content, headers = 400, f"{self.path}: {error!r}", []
        if status >= 400:
            content = {"error": {"code": status, "message": content}}
        content = json.dumps(content).encode() if isinstance(content, dict) else content
        self.send_response(status)
        for header in (*headers, ("Content-Length", len(content))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def answer(self, body):
        url, objects = urlsplit(self.path), self.server.objects
        if url.path.startswith("/batch"):
            names = [unquote(name.decode()) for name in re.findall(rb"DELETE \S+/o/(\S+)", body)]
            parts = (
                f"--boundary\nHTTP/1.1 {'204 No Content' if objects.pop(name, 0) else '404 Not Found'}\n\n"
                for name in names
            )
            return 200, f"{''.join(parts)}--boundary--".encode(), ("Content-Type", "multipart/mixed; boundary=boundary")
        bucket, has_object, name, moved = (unquote(part or "") for part in ROUTE.fullmatch(url.path).groups())
        query = dict(parse_qsl(url.query))
        if bucket != NAME:
            return 404, "The specified bucket does not exist."
        if url.path.startswith("/upload"):
            return self.upload(query, body)
        if not name:
            return 200, self.listing(query) if has_object else {"name": NAME}
        if name not in objects:
            return 404, "No such object"
        content, about = objects[name]
        if query.get("ifGenerationMatch", about["generation"]) != about["generation"]:
            return 412, "Another generation"
        if self.command == "DELETE":
            del objects[name]
            return 204, b""
        if moved:
            return 200, self.store(moved, objects.pop(name)[0])
        if query.get("alt") != "media":
            return 200, about
        generation = "x-goog-generation", about["generation"]
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return 200, content, generation
        start, end = int(asked[1]), min(int(asked[2] or len(content)) + 1, len(content))
        return 206, content[start:end], generation, ("Content-Range", f"bytes {start}-{end - 1}/{len(content)}")

    def upload(self, query, body):
        kind, drafts, name = query.get("uploadType"), self.server.drafts, query.get("name")
        if kind == "multipart":
            _, about, _, body = body.rpartition(b"\n--")[0].replace(b"\n--", b"\n\n", 1).split(b"\n\n", 3)
            name = json.loads(about)["name"]
        elif kind == "resumable":
            drafts[number := str(next(self.server.numbers))] = name or json.loads(body)["name"], bytearray()
            return (
                200,
                {},
                ("Location", f"http://{self.headers['Host']}/upload/storage/v1/b/{NAME}/o?upload_id={number}"),
            )
        elif "upload_id" in query:
            name, sent = drafts[query["upload_id"]]
            sent += body
            if self.headers["Content-Range"].endswith("*"):
                return 308, b"", ("Range", f"bytes=0-{len(sent) - 1}")
            body = bytes(sent)
        generation = self.server.objects[name][1]["generation"] if name in self.server.objects else "0"
        if query.get("ifGenerationMatch", generation) != generation:
            return 412, "Another generation"
        return 200, self.store(name, body)

    def store(self, name, content):
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        about = {"name": name, "bucket": NAME, "size": str(len(content)), "timeCreated": now, "updated": now}
        self.server.objects[name] = content, about | {"generation": str(next(self.server.numbers))}
        return self.server.objects[name][1]

    def listing(self, query):
        prefix, items, folders = query.get("prefix", ""), [], set()
        for name, (_, about) in sorted(self.server.objects.items()):
            if name.startswith(prefix):
                child, slash, _ = name.removeprefix(prefix).partition("/")
                folders.add(f"{prefix}{child}/") if slash and query.get("delimiter") else items.append(about)
        return {"items": items, "prefixes": sorted(folders)}


@contextmanager
def bucket_server():
    """Gives the address of an empty bucket. The clients are kept from looking for credentials."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server, pytest.MonkeyPatch.context() as patch:
        vars(server).update(objects={}, drafts={}, numbers=count(1), lock=Lock(), block_on_close=False)
        server.handle_error = lambda *_: None  # A client drops a request that it no longer needs.
        settings = {
            "STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{server.server_port}",
            "TENSORSTORE_GCS_HTTP_URL": f"http://127.0.0.1:{server.server_port}",
            "FSSPEC_GCS_TOKEN": "anon",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
            "GOOGLE_APPLICATION_CREDENTIALS": "no-such-file",
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
            "NO_GCE_CHECK": "true",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "gcs", {"token": "anon", "use_listings_cache": False})
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"gs://{NAME}"
        server.shutdown()
