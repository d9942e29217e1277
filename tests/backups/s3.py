"""A real S3 server on loopback, whose bucket is a folder that a test can damage."""

from contextlib import ExitStack, contextmanager

from temporal_ops.adapters.backup.store import KEY_ID, KEY_SECRET, serve_folder
from tests.support.cluster import port_block

KEYS = {"TEST_S3_ID": "test-access-key", "TEST_S3_SECRET": "test-secret-9f2c41d07be3"}


class S3:
    def __init__(self, folder, port):
        folder.mkdir(parents=True, exist_ok=True)
        self.bucket = folder
        self.files = folder / "test"
        """What lies under the destination."""
        self.port = port
        self.settings = {
            "destination": "s3://backups/test",
            # So that no test meets a scheduled backup.
            "schedule": "0 2 29 2 *",
            "endpoint": f"http://127.0.0.1:{self.port}",
            "accessKey": {"env": "TEST_S3_ID"},
            "secretKey": {"env": "TEST_S3_SECRET"},
        }
        self._running = ExitStack()

    def start(self):
        keys = {KEY_ID: KEYS["TEST_S3_ID"], KEY_SECRET: KEYS["TEST_S3_SECRET"]}
        self._running.enter_context(serve_folder(self.bucket, self.port, keys))

    def stop(self):
        self._running.close()

    def reread(self):
        """After a test has changed files that the server has already listed."""
        self.stop()
        self.start()

    def segments(self):
        return sorted(self.files.glob("*/wals/*/" + "?" * 24 + ".zst"))


@contextmanager
def s3_server(folder):
    """The cluster's commands need `KEYS` in their environment."""
    with port_block() as port:
        server = S3(folder, port)
        server.start()
        try:
            yield server
        finally:
            server.stop()
