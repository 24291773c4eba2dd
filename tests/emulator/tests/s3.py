"""Plain S3 requests to the bucket `s`, for tests of the emulator itself."""

import hashlib
import hmac
import time
from base64 import b64encode
from urllib.parse import quote
from xml.etree import ElementTree

from emulator import crc


def crc32c(data):
    return b64encode(crc.extend(0, data).to_bytes(4, "big")).decode()


def md5(data):
    return b64encode(hashlib.md5(data).digest()).decode()


def texts(response, path):
    path = "/".join("{*}" + step for step in path.split("/"))
    return [element.text or "" for element in ElementTree.fromstring(response.data).findall(path)]


def outcome(response):
    """The status, or for an error its status and code."""
    if b"<Error><Code>" not in response.data:
        return response.status
    return response.status, texts(response, "Code")[0]


def signed(host, method, path, body=b"", key="id", secret="secret", region="us-east-1", extra=None):
    """Headers for a request without a query."""
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = {"host": host, "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
               "x-amz-date": stamp} | (extra or {})
    names, scope = ";".join(sorted(headers)), f"{stamp[:8]}/{region}/s3/aws4_request"
    lines = "".join(f"{name}:{headers[name]}\n" for name in sorted(headers))
    request = f"{method}\n{path}\n\n{lines}\n{names}\n{headers['x-amz-content-sha256']}"
    text = f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    digest = f"AWS4{secret}".encode()
    for step in (*scope.split("/"), text):
        digest = hmac.digest(digest, step.encode(), "sha256")
    return headers | {"Authorization": f"AWS4-HMAC-SHA256 Credential={key}/{scope}, "
                                       f"SignedHeaders={names}, Signature={digest.hex()}"}


class S3:
    def __init__(self, api, bucket="s"):
        self.api = api
        self.bucket = bucket

    def __call__(self, method, key="", body=None, headers=None, **query):
        query = {name.replace("_", "-"): value for name, value in query.items()}
        return self.api(method, f"/{self.bucket}/{quote(key)}", body, headers, **query)

    def copy(self, source, key, headers=None, **query):
        headers = {"x-amz-copy-source": f"/{self.bucket}/{source}"} | (headers or {})
        return self("PUT", key, None, headers, **query)

    def start(self, key, headers=None):
        return texts(self("POST", key, None, headers, uploads=""), "UploadId")[0]

    def part(self, key, upload, number, data, headers=None):
        return self("PUT", key, data, headers, uploadId=upload, partNumber=number)

    def parts(self, key, upload, *pieces):
        return [{"PartNumber": number, "ETag": self.part(key, upload, number, data).headers["ETag"]}
                for number, data in enumerate(pieces, 1)]

    def complete(self, key, upload, parts, headers=None):
        body = f"<CompleteMultipartUpload>{_elements('Part', parts)}</CompleteMultipartUpload>"
        return self("POST", key, body, headers, uploadId=upload)

    def delete_many(self, *objects):
        body = f"<Delete>{_elements('Object', objects)}</Delete>".encode()
        return self("POST", "", body, {"Content-MD5": md5(body)}, delete="")


def _elements(name, records):
    inner = ("".join(f"<{key}>{value}</{key}>" for key, value in record.items())
             for record in records)
    return "".join(f"<{name}>{text}</{name}>" for text in inner)
