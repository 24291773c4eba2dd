"""Takes the place of the conftest files: pytest --noconftest -p s3.plugin --server NAME.

Each test gets a prefix of its own in a real server's bucket. Those that need the emulator, or that
hold Cloud Storage to its own forms, are left out.
"""

import itertools
from contextlib import ExitStack
from typing import Any, Callable, Iterator

import pytest
from gcs.plugin import MODULES
from harness.mount import Mount
from spark.conftest import spark  # noqa: F401

from s3 import servers

OURS = MODULES | {"test_links.py", "test_s3.py", "test_s3_copies.py",
                  "test_other_mounts.py", "test_oddities.py"}
SPARK_TEST = "test_batch_job_gives_the_rows_of_a_local_directory"
# They assert Cloud Storage's metadata keys, generations, or limits on names.
OF_CLOUD_STORAGE = {
    "test_mtime_falls_back_to_the_update_time",
    "test_symlinks_in_both_forms",
    "test_a_metadata_patch_and_our_write_both_survive",
    "test_entries_agree_with_stat",
    "test_a_symlink_is_stored_in_both_of_gcsfuses_forms",
    "test_a_name_that_no_object_can_have_is_refused_at_once",
    "test_a_gzip_encoded_object_reads_as_its_stored_bytes",
    "test_modes_survive_a_rewrite_and_a_remount",
    "test_defaults_are_not_stored",
    "test_only_root_gives_a_file_away",
    "test_times_go_to_the_keys_of_every_tool",
    "test_a_write_refreshes_every_mtime_key",
    "test_opening_to_write_changes_nothing",
}
# What docs/s3.md says that each server cannot do.
ODD_NAMES = {"test_names_that_cannot_be_paths_are_hidden",
             "test_a_file_beside_a_directory_of_its_name_takes_a_line_feed"}
LIMITS = {"minio": ODD_NAMES | {"test_locks_bind_two_mounts"}, "seaweedfs": ODD_NAMES | {
    "test_names_stay_text",
    "test_awkward_names_are_listed_as_directories_and_as_files",
    "test_mode_and_owner_come_from_gsutil_keys",
    "test_the_modes_of_other_tools_are_understood",
    "test_attributes_are_stored_as_s3fs_and_rclone_read_them",
    "test_an_implied_directory_outlasts_its_last_file",
    "test_some_attributes_live_only_in_the_mount",
    "test_tar_restores_content_modes_times_and_links",
}}
MOUNT_LIFETIME = 900

numbers = itertools.count()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--server", required=True, choices=servers.SERVERS)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kinds(*kinds): run only on these kinds of bucket")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    def can_run(item: pytest.Function) -> bool:
        marker = item.get_closest_marker("kinds")
        return ((item.path.name in OURS or item.originalname == SPARK_TEST)
                and item.originalname not in OF_CLOUD_STORAGE | LIMITS[config.getoption("server")]
                and not {"emulator", "mount_error"} & set(item.fixturenames)
                and (not marker or bool({"flat", "s3"} & set(marker.args))))

    config.hook.pytest_deselected(items=[item for item in items if not can_run(item)])
    items[:] = filter(can_run, items)


@pytest.fixture(scope="session")
def client(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Any]:
    folder = tmp_path_factory.mktemp("s3")
    with servers.running(pytestconfig.getoption("server"), folder) as started:
        yield started


@pytest.fixture
def bucket_kind() -> str:
    return "s3"


@pytest.fixture
def bucket(client: Any) -> servers.Prefix:
    return servers.Prefix(client, f"{next(numbers)}/")


@pytest.fixture
def mount(bucket: servers.Prefix) -> Iterator[Callable[..., Mount]]:
    with ExitStack() as mounts:

        def start(*flags: str, **options: Any) -> Mount:
            options.setdefault("timeout", MOUNT_LIFETIME)
            mounted = mounts.enter_context(Mount(
                servers.URL, f"s3://{bucket.name}/{bucket.prefix}", *flags, env=servers.KEYS,
                anonymous=False, **options))
            mounts.callback(lambda: print(mounted.log()))
            return mounted

        yield start
