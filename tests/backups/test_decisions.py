from datetime import UTC, datetime, timedelta
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from temporal_ops.adapters.backup import recovery
from temporal_ops.core.backup import findings, points, retention, wal
from temporal_ops.core.backup.records import Manifest, WalRange
from temporal_ops.errors import OpsError, Refused
from temporal_ops.spec.model import Spec
from temporal_smoke.results import Status
from tests.backups.support import manifest

NOW = datetime(2027, 1, 31, tzinfo=UTC)


def day(number):
    return datetime(2027, 1, number, 12, tzinfo=UTC)


def segment(number, timeline=1, archive="a", written=NOW):
    name = wal.segment_name(timeline, number)
    return wal.StoredObject(f"{archive}/wals/{name[:16]}/{name}.zst", 1, written)


@given(st.sets(st.integers(250, 262)), st.integers(250, 258), st.integers(0, 3))
def test_a_chain_is_unbroken_and_names_any_gap_that_matters(present, first, more):
    needs = WalRange(first=wal.segment_name(1, first), last=wal.segment_name(1, first + more))
    chain = wal.follow(needs, map(segment, present))
    end = next(number for number in range(first, 300) if number not in present)
    assert [wal.number_of(each.name) for each in chain.segments] == list(range(first, end))
    assert chain.consistent == (end > first + more)
    matters = not chain.consistent or any(number > end for number in present)
    assert chain.missing == (wal.segment_name(1, end) if matters else None)


def test_after_a_failover_the_chain_leaves_the_old_timeline():
    history = wal.StoredObject("a/wals/00000002.history.zst", 1, NOW)
    label = wal.StoredObject(segment(1).key.replace(".zst", ".00000028.backup.zst"), 1, NOW)
    chain = wal.follow(manifest(1).wal, [*map(segment, range(1, 7)), segment(3, 2), segment(4, 2), history, label])
    assert chain == wal.Chain([segment(1), segment(2), segment(3, 2), segment(4, 2)], [history], 1, None)


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=8), st.integers(1, 40))
def test_pruning_keeps_the_whole_window_and_all_that_it_needs(history, keep_days):
    days = list(accumulate(step for step, _ in history))
    archives = [f"r{restores}" for restores in accumulate(int(restored) for _, restored in history)]
    start = datetime(2026, 1, 1, tzinfo=UTC)
    backups = [manifest(start + timedelta(days=n), n, n, archive) for n, archive in zip(days, archives, strict=True)]
    now, keep = start + timedelta(days=45), timedelta(days=keep_days)
    kept = [backup for backup in backups if backup not in retention.expired(backups, keep, now, ())]
    assert kept[-1] == backups[-1]
    assert kept[0] == backups[0] or kept[0].finished <= now - keep
    assert sum(backup.finished <= now - keep for backup in kept) <= 1

    def needed_by(chosen):
        return {
            key
            for backup in chosen
            for key in (
                f"{backup.archive}/base/{backup.id}/data.tar.zst",
                *(segment(n, archive=backup.archive).key for n in range(wal.number_of(backup.wal.first), 80)),
            )
        }

    others = {"r0/notes.txt", f"{archives[-1]}/base/20990101T000000/data.tar.zst"}
    assert set(retention.unneeded(needed_by(backups) | others, kept)) == needed_by(backups) - needed_by(kept)


def test_pruning_never_trades_a_sound_backup_for_an_unsound_one():
    first, second, third, recent = backups = [manifest(day) for day in (1, 2, 3, 30)]

    def expired(*unsound):
        return retention.expired(backups, timedelta(days=7), NOW, {backup.id for backup in unsound})

    assert expired() == expired(recent) == expired(first, second) == [first, second]
    assert expired(third) == [first]
    assert expired(second, third) == expired(*backups) == []


def test_the_schedule_is_in_utc():
    after = datetime.fromisoformat("2027-01-05T03:00+05:00")
    assert retention.next_run("0 2 * * *", after) == datetime(2027, 1, 5, 2, tzinfo=UTC)


def test_a_restore_starts_from_the_last_backup_before_its_point():
    first, second = backups = [manifest(10), manifest(20)]
    assert points.choose(backups, None, None, NOW) == points.Point(second, replay=True)
    assert points.choose(backups, first.id, None, NOW) == points.Point(first, replay=False)
    assert points.choose(backups, None, day(19), NOW) == points.Point(first, True, day(19))
    assert points.choose(backups, first.id, day(21), NOW) == points.Point(first, True, day(21))
    assert points.choose(backups, first.id, None, NOW, replay=True) == points.Point(first, replay=True)


def test_an_original_that_ran_on_beside_its_restored_copy_is_noticed():
    original, restored = manifest(10), manifest(20, archive="b")

    def rivalry(*written):
        first, last, own = map(day, written)
        old = wal.follow(original.wal, [segment(1, written=first), segment(2, written=last)])
        new = wal.follow(restored.wal, [segment(1, archive="b", written=own)])
        return points.rivalry(restored, [(original, old), (restored, new)])

    assert rivalry(10, 19, 20) is None
    assert f"backup {original.id} until 2027-01-21" in rivalry(10, 21, 20)
    assert rivalry(26, 26, 25) is None, "the store was copied"


def test_the_only_copy_of_the_data_is_never_discarded(tmp_path):
    """As a restore leaves it that is killed between its two renames."""
    for name in ("data.replaced-20270101T000000", "data.restoring"):
        (tmp_path / name).mkdir()
    with pytest.raises(Refused, match="finish the restore first"):
        recovery.discard_replaced(tmp_path / "data")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("backups", "backup_id", "time", "says"),
    [
        ([], None, None, "holds no backup"),
        ([manifest(10)], "yesterday", None, "there is no backup yesterday"),
        ([manifest(10)], None, day(9), "too early"),
        ([manifest(10)], None, NOW + timedelta(seconds=1), "future"),
        ([manifest(10, wal=None)], None, day(11), "one instant only"),
    ],
)
def test_a_point_that_cannot_be_reached_is_refused(backups, backup_id, time, says):
    with pytest.raises(Refused, match=says):
        points.choose(backups, backup_id, time, NOW)


@pytest.mark.parametrize(("text", "says"), [("2027-01-05 10:00", "no time zone"), ("noon", "not a time")])
def test_a_time_must_be_exact(text, says):
    with pytest.raises(Refused, match=says):
        points.parse_time(text)


def test_a_gap_bars_only_the_points_behind_it():
    backup = manifest(10)
    chain = wal.follow(backup.wal, [segment(1, written=day(10)), segment(2, written=day(12)), segment(4)])
    points.check_wal(points.Point(backup, False), chain)
    points.check_wal(points.Point(backup, True, day(11)), chain)
    for time in (None, day(13)):
        with pytest.raises(OpsError, match=wal.segment_name(1, 3)):
            points.check_wal(points.Point(backup, True, time), chain)


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"cluster": {"shards": 4}}, "cluster.shards to 512"),
        ({"cluster": {"name": "other"}}, "cluster.name to 'active'"),
        ({"cluster": {"version": "1.31.2"}}, "cluster.version to '1.32.4'"),
        ({"cluster": {"version": "1.33.0"}}, "cluster.version to '1.32.4'"),
        ({"database": {"external": {"host": "h", "password": {"env": "P"}}}}, "only into a bundled database"),
    ],
)
def test_a_spec_that_does_not_fit_the_backup_is_refused(keys, says):
    with pytest.raises(Refused, match=says):
        points.check_fit(points.Point(manifest(1), replay=False), [], Spec.model_validate({"name": "a", **keys}))


def test_a_restore_neither_repeats_nor_undoes_an_upgrade():
    before, after = backups = [manifest(1, version="1.31.2"), manifest(3)]
    assert points.version_at(points.Point(before, replay=False), backups) == before.version
    assert points.version_at(points.Point(before, replay=True), backups) == after.version
    assert points.version_at(points.Point(before, True, day(4)), backups) == after.version
    with pytest.raises(Refused, match=r"cluster\.version to '1\.31\.2'"):
        points.check_fit(points.Point(before, True, day(2)), backups, Spec(name="a").with_version(after.version))


def test_a_clones_dump_never_passes_for_the_originals():
    original, clone = backups = [manifest(1, wal=None, source="live"), manifest(2, wal=None, source="staging")]
    with pytest.raises(Refused, match=f"newest of live is {original.id}"):
        points.check_source(clone, backups, "live")
    for source in ("staging", "a new database"):
        points.check_source(clone, backups, source)


def test_counts_and_identity_are_held_to_the_record():
    physical, dump = manifest(1, rows={"executions": (1000, 1010)}), manifest(1, rows={"executions": (9, 9)}, wal=None)
    verdicts = [
        findings.judge_rows(backup, {"executions": count}).status
        for backup, count in ((physical, 1005), (physical, 900), (physical, 0), (dump, 9), (dump, 10))
    ]
    assert verdicts == [Status.PASSED, Status.FAILED, Status.FAILED, Status.PASSED, Status.FAILED]
    assert findings.judge_identity(dump, dump.identity).status is Status.PASSED
    assert (
        findings.judge_identity(dump, dump.identity.model_copy(update={"shards": 4})).detail == "shards is 4, not 512"
    )


def test_a_record_of_the_first_format_still_opens():
    record = """{"format": 1, "id": "20270102T020000", "archive": "20270101T120000-0a1b2c",
        "started": "2027-01-02T02:00:00Z", "finished": "2027-01-02T02:00:09Z", "version": "1.32.4",
        "postgres_major": 18, "rows": {"executions": [3, 4]}, "database_bytes": 21000000,
        "identity": {"cluster_id": "c", "cluster_name": "active", "shards": 4, "schemas": {"main": "1.19"}},
        "files": [{"key": "k", "size": 7, "sha256": "00"}],
        "wal": {"first": "000000010000000000000003", "last": "000000010000000000000004"}}"""
    backup = Manifest.model_validate_json(record)
    assert (backup.kind, backup.size) == ("physical", 7)
