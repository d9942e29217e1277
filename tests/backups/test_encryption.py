"""The store's own encryption, on a second real S3 server: MinIO with its built-in key."""

import base64
import os
import secrets
import socket

import boto3
import pytest

from temporal_ops.adapters.backup.tether import tethered
from temporal_ops.adapters.conda import CondaProgram
from temporal_ops.adapters.waiting import wait_until
from temporal_ops.targets.local.ports import accepts
from tests.backups.s3 import KEYS
from tests.backups.support import PATIENCE, archive_now, first_backup, lose_machine, start_batch, workflow_ids
from tests.support.cluster import local_cluster

MINIO = CondaProgram("minio", ("minio-server",))
KMS_KEY = "backups-key"


@pytest.fixture
def minio(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "minio").mkdir()
    environment = {
        "HOME": str(tmp_path),
        "PATH": os.defpath,
        "MINIO_ROOT_USER": KEYS["TEST_S3_ID"],
        "MINIO_ROOT_PASSWORD": KEYS["TEST_S3_SECRET"],
        "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{base64.b64encode(secrets.token_bytes(32)).decode()}",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    arguments = [MINIO.path("minio"), "server", "--quiet", "--address", f"127.0.0.1:{port}", "minio"]
    with tethered(arguments, cwd=tmp_path, env=environment, log=tmp_path / "minio.log", stop="KILL"):
        wait_until(lambda: accepts(port), "MinIO to listen", PATIENCE)
        client = boto3.Session(*KEYS.values()).client("s3", endpoint_url=f"http://127.0.0.1:{port}")
        client.create_bucket(Bucket="backups")
        yield client


@pytest.mark.slow
@pytest.mark.parametrize("asked", [{"encryption": "AES256"}, {"encryption": "aws:kms", "kmsKey": KMS_KEY}])
async def test_every_object_is_encrypted_and_restores(minio, tmp_path, asked):
    settings = {
        "destination": "s3://backups/test",
        "endpoint": minio.meta.endpoint_url,
        "accessKey": {"env": "TEST_S3_ID"},
        "secretKey": {"env": "TEST_S3_SECRET"},
    }
    with local_cluster(tmp_path, backup=settings | asked) as cluster:
        first_backup(cluster.apply())
        names = await start_batch(cluster, "secret")
        archive_now(cluster)
        lose_machine(cluster)
        cluster.run("restore", "--yes")
        assert workflow_ids(cluster.database) == names
    keys = [each["Key"] for each in minio.list_objects_v2(Bucket="backups")["Contents"]]
    assert all(any(kind in key for key in keys) for kind in ("/catalog/", "/base/", "/wals/"))
    for key in keys:
        stored = minio.head_object(Bucket="backups", Key=key)
        assert stored.get("ServerSideEncryption") == asked["encryption"], key
        assert stored.get("SSEKMSKeyId", "").endswith(asked.get("kmsKey", "")), key
