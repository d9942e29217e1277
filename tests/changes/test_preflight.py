"""The database preflight, against a PostgreSQL that somebody else runs."""

import re
from dataclasses import replace

import pytest

from temporal_ops.adapters import pki, postgres, server
from temporal_ops.errors import Refused, Unreachable
from temporal_ops.flows.preflight import preflight
from temporal_ops.spec.database import DatabaseNames
from temporal_ops.spec.model import Spec
from tests.changes.database import AWKWARD_PASSWORD, in_spec


def spec(**cluster):
    return Spec.model_validate({"name": "test", "cluster": cluster})


def refusal(login, instances=4, surge=0, **cluster):
    with pytest.raises(Refused) as refused:
        preflight(spec(**cluster), login, instances, surge=surge)
    assert login.password not in str(refused.value)
    return str(refused.value)


def cure_in(message):
    return re.search(r"(?:administrator|database): ((?:CREATE|GRANT|UPDATE) .*?;)", message)[1]


@pytest.fixture
def login(database):
    return database.tenant()


def test_an_owner_without_createdb_passes_and_nothing_is_touched(login):
    preflight(spec(), login, 4)
    with postgres.connect(login, "visibility") as connection:
        assert connection.execute("SELECT extname FROM pg_extension").fetchall() == [("plpgsql",)]


def test_each_missing_right_stops_first_and_prints_sql_that_cures_it(database, login):
    database.administer(f"DROP DATABASE {login.databases.visibility}")
    database.administer(cure_in(refusal(login)))
    preflight(spec(), login, 4)

    database.administer(f"ALTER DATABASE {login.databases.visibility} OWNER TO postgres")
    for cause in ("may not create tables", "needs the extension btree_gin"):
        message = refusal(login)
        assert cause in message
        database.administer(cure_in(message), login, "visibility")
    preflight(spec(), login, 4)


def test_tls_faults_are_named(login, tmp_path):
    (tmp_path / "other.pem").write_text(pki.new_authority("other").certificate)
    assert "set caFile to the CA" in refusal(replace(login, ca_file=tmp_path / "other.pem"))
    assert "correct caFile" in refusal(replace(login, ca_file=tmp_path / "missing.pem"))
    assert "as its certificate does" in refusal(replace(login, host="localhost"))
    assert "takes only TLS" in refusal(replace(login, tls="disable"))
    preflight(spec(), replace(login, tls="require", ca_file=None), 4)


def test_a_wrong_password_is_final_but_silence_may_pass(login):
    assert "correct the user or the password" in refusal(replace(login, password="not-this-one"))
    with pytest.raises(Unreachable):
        preflight(spec(), replace(login, port=login.port + 2), 4)


def test_a_space_in_the_password_is_refused_by_name_before_1_32(database):
    login = database.tenant(AWKWARD_PASSWORD)
    assert "password holds a space" in refusal(login, version="1.31.2")
    preflight(spec(version="1.32.4"), login, 4)


def test_a_read_only_database_is_refused(database, login):
    database.administer(f"ALTER ROLE {login.user} SET default_transaction_read_only = on")
    assert "name the primary" in refusal(login)


def test_the_connection_budget_counts_the_surge(database, login):
    message = refusal(login, 12, 4, pools={"main": 20, "visibility": 20})
    assert "(12 service instances + 4 in a rollout) x (20 main + 20 visibility) + 30" in message
    assert "= 670 connections, but max_connections is 100" in message
    preflight(spec(), login, 4)
    assert "= 105 connections" in refusal(login, 4, 1)
    database.administer(f"ALTER ROLE {login.user} CONNECTION LIMIT 50")
    database.administer(f"ALTER DATABASE {login.databases.main} CONNECTION LIMIT 30")
    message = refusal(login)
    assert "its role is limited to 50" in message
    assert "its CONNECTION LIMIT is 30" in message


def test_a_transaction_pooler_is_refused_and_a_session_pooler_is_not(database, login):
    with database.pgbouncer(login, "transaction") as pooled:
        assert "pooler in transaction or statement mode" in refusal(pooled)
    with database.pgbouncer(login, "session") as pooled:
        assert "turn TLS on" in refusal(replace(pooled, tls="require"))
        preflight(spec(), pooled, 4)


def test_a_schema_that_would_be_migrated_again_is_refused(database, login):
    server.migrate_schema(server.server_folder(spec().cluster.version), login)
    preflight(spec(), login, 4)
    swapped = DatabaseNames(main=login.databases.visibility, visibility=login.databases.main)
    assert "correct `databases`" in refusal(replace(login, databases=swapped))

    database.administer(f"ALTER DATABASE {login.databases.main} RENAME TO {login.user}_copy")
    renamed = replace(login, databases=DatabaseNames(main=f"{login.user}_copy", visibility=login.databases.visibility))
    database.administer(cure_in(refusal(renamed)), renamed, "main")
    preflight(spec(), renamed, 4)

    database.administer("ALTER TABLE executions OWNER TO postgres", renamed, "main")
    assert "cannot migrate them" in refusal(renamed)


def test_a_faulty_dynamic_config_is_refused_there_too(login):
    with pytest.raises(Refused, match=r"did you mean frontend\.rps"):
        preflight(Spec.model_validate({"name": "a", "dynamicConfig": {"frontend.rsp": [{"value": 1}]}}), login, 4)


def test_apply_stops_before_it_makes_anything(database, login, cluster):
    database.administer(f"ALTER DATABASE {login.databases.visibility} OWNER TO postgres")
    cluster.env["DB_PASSWORD"] = login.password
    assert "GRANT USAGE, CREATE" in cluster.edit(database=in_spec(login)).run("apply", expect=2).stderr
    assert cluster.target.folder.record() is None
    with postgres.connect(login) as connection:
        assert not connection.execute("SELECT FROM pg_tables WHERE schemaname = 'public'").rowcount
