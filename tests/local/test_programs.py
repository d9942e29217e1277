"""Release archives from a mirror on loopback, and the pinned hash of a build."""

import functools
import hashlib
import http.server
import platform
import tarfile
import threading

import pytest

from temporal_ops.adapters import command, go, server
from temporal_ops.errors import OpsError
from temporal_ops.spec.cluster import DEFAULT_VERSION
from temporal_ops.spec.programs import ServerSource

ARCHIVE = f"temporal_{DEFAULT_VERSION}_linux_{'arm64' if platform.machine() == 'aarch64' else 'amd64'}.tar.gz"


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    release = tmp_path_factory.mktemp("mirror") / f"v{DEFAULT_VERSION}"
    release.mkdir()
    with tarfile.open(release / ARCHIVE, "w:gz", compresslevel=0) as archive:
        for program in (server.SERVER, server.SCHEMA_TOOL):
            archive.add(server.server_folder(DEFAULT_VERSION) / program, program)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=release.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        yield release, ServerSource(source="release", mirror=f"http://127.0.0.1:{web.server_port}")
        web.shutdown()


def test_an_archive_counts_only_once_it_matches_its_checksum(mirror, tmp_path, monkeypatch):
    release, source = mirror
    monkeypatch.setenv("TEMPORAL_OPS_CACHE", str(tmp_path))
    (release / "checksums.txt").write_text(f"{'0' * 64}  {ARCHIVE}\n")
    with pytest.raises(OpsError, match="does not match"):
        server.server_folder(DEFAULT_VERSION, source)
    assert not server.server_location(DEFAULT_VERSION, source).exists()

    (release / "checksums.txt").write_text(
        f"{hashlib.sha256((release / ARCHIVE).read_bytes()).hexdigest()}  {ARCHIVE}\n"
    )
    assert DEFAULT_VERSION in command.run([server.server_folder(DEFAULT_VERSION, source) / server.SERVER, "--version"])


def test_a_build_with_another_hash_than_the_pinned_one_is_refused(tmp_path):
    tool = {"go.temporal.io/server/cmd/tools/sql": "tool"}
    with pytest.raises(OpsError, match="not the pinned h1:other"):
        go.install(tmp_path, tool, f"v{DEFAULT_VERSION}", "h1:other", tags="disable_grpc_modules")
