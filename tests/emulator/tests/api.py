"""Plain HTTP requests, with no retries and no help, for tests of the emulator itself."""

import http.client
import json
from contextlib import closing
from urllib.parse import quote, urlencode, urlsplit

OBJECTS = "/storage/v1/b/b/o"
UPLOAD = "/upload" + OBJECTS
KIB = 1 << 10
MIB = 1 << 20


def path_of(name):
    return f"{OBJECTS}/{quote(name, safe='')}"


def multipart_body(resource, data):
    return (b"--edge\r\nContent-Type: application/json\r\n\r\n" + json.dumps(resource).encode()
            + b"\r\n--edge\r\nContent-Type: text/plain\r\n\r\n" + data + b"\r\n--edge--\r\n")


class Api:
    def __init__(self, url, timeout=20):
        self.url = url
        self.timeout = timeout

    def connect(self):
        return closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=self.timeout))

    def __call__(self, method, path, body=None, headers=None, **query):
        """The response, with `data` and, if that is JSON, `json`."""
        headers = dict(headers or {})
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        path = path.removeprefix(self.url) + ("?" + urlencode(query) if query else "")
        with self.connect() as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.data = response.read()
        if response.getheader("Content-Type", "").startswith("application/json"):
            response.json = json.loads(response.data)
        return response

    def read(self, name, span=None, headers=None, **query):
        headers = (headers or {}) | ({"Range": f"bytes={span}"} if span else {})
        return self("GET", "/download" + path_of(name), None, headers, alt="media", **query)

    def upload(self, name, data, headers=None, **query):
        return self("POST", UPLOAD, data, headers, uploadType="media", name=name, **query)

    def multipart(self, body, **query):
        headers = {"Content-Type": "multipart/related; boundary=edge"}
        return self("POST", UPLOAD, body, headers, uploadType="multipart", **query)

    def start(self, name, **query):
        started = self("POST", UPLOAD, {"name": name}, uploadType="resumable", **query)
        return started.getheader("Location")

    def chunk(self, session, span, data=b"", headers=None):
        return self("PUT", session, data, {"Content-Range": f"bytes {span}"} | (headers or {}))

    def pages(self, **query):
        pages = [self("GET", OBJECTS, **query).json]
        while "nextPageToken" in pages[-1]:
            pages.append(self("GET", OBJECTS, pageToken=pages[-1]["nextPageToken"], **query).json)
        return pages
