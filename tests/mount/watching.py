"""Helpers for the tests of metrics and of `gcsfuse stats`."""

import socket
from http.client import HTTPConnection


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Watched:
    """A mount that serves metrics."""

    def __init__(self, mount, *flags, **options):
        self.port = free_port()
        self.mounted = mount(f"--prometheus-port={self.port}", *flags, **options)
        self.path = self.mounted.path

    def page(self):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=10)
        connection.request("GET", "/metrics")
        with connection.getresponse() as reply:
            assert reply.status == 200
            return reply.read().decode()

    def samples(self):
        lines = (line.split(" ") for line in self.page().splitlines() if line[0] != "#")
        return {name: float(value) for name, value in lines}

    def __getitem__(self, name):
        return self.samples()[name]
