"""Takes the place of tests/mount/conftest.py: pytest --noconftest -p gcs.plugin --bucket NAME.

There is no `emulator` fixture here, and the tests that ask for one are left out.
"""

import itertools
from contextlib import ExitStack
from typing import Any, Callable, Iterator

import pytest
from harness.mount import Mount, users_environment

from gcs.prefix import Prefix, Service, fresh_prefix

# Each of these reaches the bucket through the `bucket` and `mount` fixtures alone.
MODULES = {
    f"test_{topic}.py"
    for topic in "attributes conflicts directories making_names names read_only reading renaming "
    "setting_attributes tools writing".split()
}
# The prefix takes up some of the length that a name may have.
LEFT_OUT = {"test_a_name_that_no_object_can_have_is_refused_at_once"}
MOUNT_LIFETIME = 600
RUN = pytest.StashKey[Prefix]()

numbers = itertools.count()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--bucket", required=True, help="the bucket to test in")
    parser.addoption("--endpoint", help="a server to use, anonymously, in place of the real one")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kinds(*kinds): run only on these kinds of bucket")
    name = config.getoption("bucket")
    try:
        run = Prefix(Service(config.getoption("endpoint")), name, fresh_prefix())
    except OSError as error:
        raise pytest.UsageError(f"cannot reach the bucket {name}: {error}") from None
    if run.kind == "rapid":
        raise pytest.UsageError(f"{name} is a Rapid bucket, which these tests cannot upload to")
    config.stash[RUN] = run


def pytest_report_header(config: pytest.Config) -> str:
    run = config.stash[RUN]
    return f"testing in gs://{run.name}/{run.prefix} ({run.kind}) at {run.service.url}"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    def can_run(item: pytest.Function) -> bool:
        marker = item.get_closest_marker("kinds")
        return (item.path.name in MODULES and item.originalname not in LEFT_OUT
                and not {"emulator", "mount_error"} & set(item.fixturenames)
                and (not marker or config.stash[RUN].kind in marker.args))

    config.hook.pytest_deselected(items=[item for item in items if not can_run(item)])
    items[:] = filter(can_run, items)


@pytest.fixture(scope="session")
def run(pytestconfig: pytest.Config) -> Iterator[Prefix]:
    yield pytestconfig.stash[RUN]
    pytestconfig.stash[RUN].clear()


@pytest.fixture
def bucket_kind(run: Prefix) -> str:
    return run.kind


@pytest.fixture
def bucket(run: Prefix) -> Prefix:
    return Prefix(run.service, run.name, f"{run.prefix}{next(numbers)}/")


@pytest.fixture
def mount(bucket: Prefix) -> Iterator[Callable[..., Mount]]:
    """Takes no `source` or `url`: every mount is of the test's own prefix."""
    service = bucket.service
    env, endpoints = {}, []
    if service.is_real:
        env = users_environment()
        endpoints = [f"--grpc-endpoint={service.url}"]
    with ExitStack() as mounts:

        def start(*flags: object, **options: Any) -> Mount:
            mounted = mounts.enter_context(Mount(
                service.url, bucket.name, *bucket.confine(*flags), *endpoints, env=env,
                anonymous=not service.is_real, timeout=MOUNT_LIFETIME, **options))
            mounts.callback(lambda: print(mounted.log()))
            return mounted

        yield start
