"""Starts a small local Spark from the environment that holds this Python and a JDK."""

import os
import sys

from pyspark.sql import SparkSession

# These keep Spark small and on loopback. None changes how it treats files.
SETTINGS = {
    "spark.master": os.environ.get("MASTER", "local[2]"),
    "spark.driver.host": "127.0.0.1",
    "spark.executor.memory": "600m",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.cores.max": "2",
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "WARN",
    # A job of seconds never repays the optimising compiler or a concurrent collector.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData",
}


def start_spark(settings: dict[str, str] | None = None) -> SparkSession:
    os.environ.pop("SPARK_HOME", None)
    os.environ.update(
        JAVA_HOME=f"{sys.prefix}/lib/jvm", PYSPARK_PYTHON=sys.executable,
        PYSPARK_DRIVER_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="localhost")
    return SparkSession.builder.config(map=SETTINGS | (settings or {})).getOrCreate()
