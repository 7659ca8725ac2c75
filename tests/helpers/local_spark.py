"""A Spark session that talks to this machine alone."""

import os
import sys
from pathlib import Path


def local_session(master, folder, jars=None):
    import pyspark
    from pyspark.sql import SparkSession

    os.environ |= {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_WORKER_DIR": f"{folder}/workers",
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.master.rest.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": f"{folder}/warehouse",
        "spark.log.level": "OFF",
    }
    if jars:
        wanted = (x for x in jars.iterdir() if "kafka" in x.name or "pool2" in x.name)
        settings["spark.jars"] = ",".join(map(str, wanted))
    return SparkSession.builder.master(master).config(map=settings).getOrCreate()
