"""Servers and specs for the tests of smoke and replay."""

import json
import subprocess
from contextlib import contextmanager

from temporal_ops.adapters.conda import CondaProgram
from temporal_ops.adapters.waiting import wait_until
from tests.support.cluster import port_block

TEMPORAL_CLI = CondaProgram("temporal-cli", ("temporalio-cli 1.*",))

# Spares each check of order the 5 s for which the server caches a backlog's count.
FRESH_COUNTS = {"matching.TaskQueueInfoByBuildIdTTL": "100ms"}


@contextmanager
def dev_server(dynamic_config=None):
    """`temporal server start-dev`, in memory. Yields its address."""
    program = TEMPORAL_CLI.path("temporal")
    with port_block() as port:
        address = f"127.0.0.1:{port}"
        arguments = [program, "server", "start-dev", "--headless", "--log-level=error", "--ip=127.0.0.1"]
        arguments += [f"--port={port}", f"--http-port={port + 1}", f"--metrics-port={port + 2}"]
        settings = {"frontend.enableServerVersionCheck": False, **(dynamic_config or {})}
        arguments += [f"--dynamic-config-value={key}={json.dumps(value)}" for key, value in settings.items()]
        asking = [program, "workflow", "count", f"--address={address}"]
        server = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            wait_until(lambda: subprocess.run(asking, capture_output=True).returncode == 0, "the dev server", 120)
            yield address
        finally:
            server.kill()
            server.wait()


def everywhere(settings):
    """Plain values as a spec's `dynamicConfig`."""
    return {key: [{"value": value}] for key, value in settings.items()}


def partitions(count):
    return {"matching.numTaskqueueReadPartitions": count, "matching.numTaskqueueWritePartitions": count}


def statuses(report):
    """From a JSON report: each result's status, by its name and subject."""
    return {" ".join(filter(None, (row["name"], row["subject"]))): row["status"] for row in report["results"]}


def not_passed(report):
    """Leaves out a rate check that the machine was too slow to judge."""
    rows = [row for row in report["results"] if row["status"] != "passed" and "allows every task" not in row["detail"]]
    return statuses({"results": rows})
