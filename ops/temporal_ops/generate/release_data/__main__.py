"""Adds releases to the data, or reads them again. The other releases stay as they are."""

import argparse
import itertools
import json
from typing import Any

from temporal_ops import terminal
from temporal_ops.adapters.files import write_whole
from temporal_ops.core import releases
from temporal_ops.generate.release_data import source

Settings = dict[str, dict[str, Any]]
_WORKER_CONTROLLER_KEYS = "workercontroller."


def main() -> None:
    parser = argparse.ArgumentParser(prog="task releases --", description=__doc__)
    parser.add_argument("versions", nargs="+", metavar="VERSION")
    parser.add_argument(
        "--keep-worker-controller",
        action="store_true",
        help=f"where {source.WORKER_CONTROLLER} cannot be fetched: take its keys from the release before",
    )
    options = parser.parse_args()
    facts = json.loads(releases.RELEASES_FILE.read_text())
    settings = {version: releases.stored_settings(version) for version in facts}
    for version in sorted(options.versions, key=releases.numbers_of):
        with terminal.working(f"Reading {version}"):
            folder, module_hash = source.download(source.SERVER, f"v{version}")
            facts[version] = {"moduleHash": module_hash, "schemas": source.read_schemas(folder)}
            if options.keep_worker_controller:
                kept = _worker_controller_keys(settings, before=version)
                settings[version] = source.read_settings(folder, (source.SDK,)) | kept
                facts[version]["keysFromEarlierRelease"] = _WORKER_CONTROLLER_KEYS
            else:
                settings[version] = source.read_settings(folder, (source.SDK, source.WORKER_CONTROLLER))
    order = sorted(facts, key=releases.numbers_of)
    write_whole(releases.RELEASES_FILE, _one_entry_a_line({version: facts[version] for version in order}))
    write_whole(releases.SETTINGS_FILE, _one_entry_a_line(_spans(settings, order)))


def _worker_controller_keys(settings: dict[str, Settings], before: str) -> Settings:
    earlier = [version for version in settings if releases.numbers_of(version) < releases.numbers_of(before)]
    latest = settings[max(earlier, key=releases.numbers_of)]
    return {key: facts for key, facts in latest.items() if key.startswith(_WORKER_CONTROLLER_KEYS)}


def _spans(settings: dict[str, Settings], order: list[str]) -> dict[str, Any]:
    """Each key once, with a span for each run of releases in which it stays the same. An open span has no `until`."""
    spans: dict[str, list[dict[str, Any]]] = {}
    for key in sorted({key for release in settings.values() for key in release}, key=str.lower):
        runs = itertools.groupby(order, lambda version, key=key: settings[version].get(key))  # type: ignore[misc]
        starts = [(next(versions), facts) for facts, versions in runs]
        for (since, facts), (until, _) in itertools.pairwise([*starts, (None, None)]):
            if facts:
                spans.setdefault(key, []).append({"since": since} | ({"until": until} if until else {}) | facts)
    return spans


def _one_entry_a_line(entries: dict[str, Any]) -> str:
    lines = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in entries.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


main()
