"""The daemon as the sidecar of the GKE CSI driver runs it, and the image that goes there."""

import hashlib
import json
import os
import re
import signal
import subprocess
import tarfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from harness.mount import (CLOSED_PORT, COROUTINE_NOTICE, ROOT, default_binary,
                           isolated_environment, release_binary)
from harness.process import wait_until
from support import MIB
from test_unknown_ids import mount_unserved
from watching import free_port

pytestmark = pytest.mark.kinds("flat")

PATIENCE = 20
GRACE = 5
CONFIG = 'cache-dir: ""\nlogging:\n    file-path: /dev/fd/1\n    format: json\n'
# What the driver makes of stderr. The last to match counts.
CODES = {
    "InvalidArgument": "Incorrect Usage|unknown flag|invalid argument .* for .* flag",
    "PermissionDenied": "googleapi: Error 403|IAM returned 403 Forbidden: Permission"
                        "|google: could not find default credentials"
                        "|not have storage.objects.list access",
    "NotFound": "bucket doesn't exist",
}


class Volume:
    """A mount that the node's driver made, and the daemon that was given its descriptor."""

    def __init__(self, stack, folder, url):
        self.stack, self.folder, self.url = stack, folder, url
        self.path, self.temp_dir = folder / "mnt", folder / "temp-dir"
        self.port = free_port()
        self.path.mkdir()
        self.temp_dir.mkdir()

    def start(self, *flags, bucket="test-bucket", config=CONFIG, anonymous=True, program=None):
        (self.folder / "config.yaml").write_text(config)
        device = mount_unserved(self.path)
        self.stack.callback(subprocess.run, ["fusermount3", "-uzq", self.path], timeout=PATIENCE)
        argv = ["bash", "-c", f'exec "$@" 3<&{device}-', "bash", *(program or [default_binary()]),
                *flags, *["--anonymous-access"] * anonymous, f"--custom-endpoint={self.url}",
                f"--grpc-endpoint=http://{CLOSED_PORT}",
                "--app-name=gke-gcs-fuse-csi", f"--temp-dir={self.temp_dir}",
                f"--config-file={self.folder}/config.yaml", "--foreground", "--uid=0", "--gid=0",
                f"--prometheus-port={self.port}", bucket, "/dev/fd/3"]
        with open(self.folder / "log", "w") as log, open(self.folder / "error", "w") as error:
            self.daemon = self.stack.enter_context(subprocess.Popen(
                argv, env=isolated_environment(self.folder / "home"), pass_fds=[device],
                stdout=log, stderr=error))
        os.close(device)
        # Its death frees any caller that is still waiting.
        self.stack.callback(self.daemon.kill)

    def messages(self):
        return [json.loads(line)["message"]
                for line in (self.folder / "log").read_text().splitlines()]

    def error(self):
        return COROUTINE_NOTICE.sub("", (self.folder / "error").read_text())

    def stop(self):
        self.daemon.send_signal(signal.SIGTERM)
        return self.daemon.wait(GRACE)

    def leave_open(self, name, data):
        fd = os.open(self.path / name, os.O_WRONLY | os.O_CREAT)
        self.stack.callback(close_quietly, fd)
        os.write(fd, data)


def close_quietly(fd):
    with suppress(OSError):
        os.close(fd)


@pytest.fixture
def volume(emulator, bucket, tmp_path):
    bucket.put("f", b"data")
    with ExitStack() as stack:
        yield Volume(stack, tmp_path, emulator.url)


def test_a_volume_serves_logs_json_and_stops_without_a_word(volume, bucket):
    volume.start("--implicit-dirs", "--enable-kernel-reader", "--stat-cache-ttl=5s")
    assert (volume.path / "f").read_bytes() == b"data"
    (volume.path / "g").write_bytes(b"more")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://localhost:{volume.port}/metrics", timeout=PATIENCE) as reply:
        assert b"fs_ops_count" in reply.read()
    started = time.monotonic()
    assert volume.stop() == 0
    assert time.monotonic() - started < GRACE - 1.5
    assert bucket.get("g") == b"more"
    assert "File system has been successfully mounted." in volume.messages()
    assert volume.error() == ""


def test_the_keys_that_the_driver_may_add(volume):
    volume.start(bucket="_", config=CONFIG.replace('""', str(volume.folder / "cache")) + f"""\
disable-autoconfig: false
machine-type: a3-highgpu-8g
file-cache:
    max-size-mb: -1
file-system:
    kernel-params-file: {volume.folder}/kernel-params.json
""")
    assert (volume.path / "test-bucket/f").read_bytes() == b"data"
    assert (volume.stop(), volume.error()) == (0, "")


@pytest.mark.parametrize("code, flags, options, status", [
    ("InvalidArgument", ["--no-such-flag"], {}, None),
    ("InvalidArgument", ["--file-mode=rw"], {}, None),
    ("InvalidArgument", [], {"config": CONFIG + "implicit-dirs: maybe\n"}, None),
    ("NotFound", [], {"bucket": "absent"}, None),
    ("PermissionDenied", [], {}, 403),
    ("PermissionDenied", [], {"anonymous": False}, None),
    ("Internal", [], {}, 400),
    ("Internal", ["--key-file=/absent"], {"anonymous": False}, None),
])
def test_the_driver_can_tell_why_it_failed(emulator, volume, code, flags, options, status):
    if status:
        emulator.add_fault("status", status=status, times=None)
    volume.start(*flags, **options)
    assert volume.daemon.wait(PATIENCE) == 1 and volume.error()
    matches = [name for name, words in CODES.items() if re.search(words, volume.error())]
    assert ["Internal", *matches][-1] == code, volume.error()


def test_others_are_spared_the_drivers_words(mount_error):
    for line in mount_error(source="absent"), mount_error("--file-mode=rw"):
        assert not re.search("|".join(CODES.values()), line)


def test_a_stop_sends_a_file_that_is_still_open(volume, bucket):
    data = os.urandom(3 * MIB)
    volume.start()
    volume.leave_open("new", data)
    assert (volume.stop(), volume.error()) == (0, "")
    assert bucket.get("new") == data


@pytest.mark.parametrize("closing", [False, True], ids=["open", "closing"])
def test_a_stop_saves_in_time_what_the_bucket_does_not_take(emulator, volume, bucket, closing):
    data = os.urandom(MIB)
    volume.start(program=[release_binary()])  # A sanitizer's exit could use up the last second.
    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        stack.callback(volume.daemon.kill)
        emulator.add_fault("stall", op="upload", times=None)
        if closing:
            pool.submit((volume.path / "new").write_bytes, data)
            wait_until(lambda: "upload" in emulator.counters().requests, "the upload")
        else:
            volume.leave_open("new", data)
        assert (volume.stop(), volume.error()) == (1, "")
    [saved] = volume.temp_dir.glob("gcsfuse-unsaved-*-new")
    assert saved.read_bytes() == data and "new" not in bucket.names()
    assert any(str(saved) in message for message in volume.messages())


def unpack_image(path, root):
    """Follows the digests from the index to the layers, and returns the image's settings."""
    with tarfile.open(path) as image:
        def blob(descriptor):
            algorithm, digest = descriptor["digest"].split(":")
            content = image.extractfile(f"blobs/{algorithm}/{digest}").read()
            assert hashlib.new(algorithm, content).hexdigest() == digest
            assert len(content) == descriptor["size"]
            return content

        manifest = json.loads(blob(json.load(image.extractfile("index.json"))["manifests"][0]))
        for layer in manifest["layers"]:
            subprocess.run(["tar", "-xpC", root], input=blob(layer), check=True)
        return json.loads(blob(manifest["config"]))["config"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_the_image_serves_without_privilege_on_a_read_only_root(volume, bucket, tmp_path):
    root, image = tmp_path / "root", tmp_path / "image.tar"
    root.mkdir()
    subprocess.run([ROOT / "packaging/build-image", release_binary(), image], check=True)
    settings = unpack_image(image, root)
    os.chown(volume.temp_dir, 65534, 65534)
    tmp_path.chmod(0o755)
    script = """mkdir -p "$0$1" "$0/proc" "$0/dev"; mount --bind -o ro "$0" "$0"
        mount --bind "$1" "$0$1"; mount --rbind /proc "$0/proc"; mount --rbind /dev "$0/dev"
        shift; exec "$@" """
    volume.start(program=["unshare", "--mount", "sh", "-ec", script, root, tmp_path, "chroot",
                          f"--userspec={settings['User']}", root, *settings["Entrypoint"]])
    (volume.path / "copy").write_bytes((volume.path / "f").read_bytes())
    with open(f"/proc/{volume.daemon.pid}/status") as status:
        assert {"CapEff:\t0000000000000000\n", "Uid:" + "\t65534" * 4 + "\n"} <= set(status)
    assert (volume.stop(), volume.error()) == (0, "")
    assert bucket.get("copy") == b"data"
