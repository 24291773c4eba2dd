"""The calls of Hadoop's committer, replayed with the driver and a task on different mounts."""

import shutil

from spark.test_spark import SHARED_BUCKET_FLAGS

DAYS = ["day=0", "day=1"]


def set_up_job(table):
    if table.exists():
        shutil.rmtree(table)
    (table / "_temporary/0").mkdir(parents=True)


def run_task(table, job):
    attempt = table / f"_temporary/0/_temporary/attempt_{job}"
    for day in DAYS:
        (attempt / day).mkdir(parents=True)
        (attempt / day / f"part-{job}").write_text(job)
    attempt.rename(table / f"_temporary/0/task_{job}")


def commit_job(table):
    for task in table.glob("_temporary/0/task_*"):
        for day in task.iterdir():
            day.rename(table / day.name)
    shutil.rmtree(table / "_temporary")
    (table / "_SUCCESS").touch()


def test_a_table_is_overwritten_and_read_by_another_machine(bucket, mount):
    driver, executor = (mount(*SHARED_BUCKET_FLAGS).path / "table" for _ in range(2))
    for job in "first", "second", "third":
        parts = [f"{day}/part-{job}" for day in DAYS]
        assert not any((executor / part).exists() for part in parts)
        set_up_job(driver)
        run_task(executor, job)
        commit_job(driver)
        assert [(executor / part).read_text() for part in parts] == [job] * len(DAYS)
        files = [name for name in bucket.names() if not name.endswith("/")]
        assert files == [f"table/{name}" for name in ["_SUCCESS", *parts]]
