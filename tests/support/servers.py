"""Builds the tested servers ahead of the tests, so that no test's time limit pays for a build."""

from temporal_ops.adapters import server
from temporal_ops.core import releases

if __name__ == "__main__":
    for minor in releases.MINORS.values():
        if minor.tested:
            server.server_folder(minor.tested)
    server.ui_binary()
