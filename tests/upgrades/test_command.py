"""What `upgrade` refuses before it touches anything, and how it reports."""

import json
from xml.etree import ElementTree

import pytest

from temporal_ops.core.upgrade_report import Lock, Outcome, Stage
from temporal_smoke.results import Result, Status


@pytest.mark.parametrize(
    ("arguments", "spec", "refusal"),
    [
        ([], {}, "test is not deployed"),
        (["--soak", "10"], {}, "10 has no unit"),
        (["--from", "1.31.2"], {}, "--from goes with --rehearse"),
        (["--rehearse", "--from", "1.31"], {}, "write all three parts"),
        (["--rehearse", "--from", "1.32.4"], {"cluster": {"version": "1.30.10"}}, "downgrade past one minor"),
        (["--rehearse", "--junit", "nowhere/report.xml"], {}, "a folder that exists"),
        (["--rehearse"], {"upgrade": {"gates": [{"name": "own", "run": ["./typo.sh"]}]}}, "missing or not executable"),
    ],
)
def test_bad_input_is_refused(cluster, arguments, spec, refusal):
    assert refusal in cluster.edit(**spec).run("upgrade", *arguments, expect=2).stderr
    assert not cluster.folder.exists()


def test_a_gates_output_stays_text_in_every_report():
    said = "| <img src=x> @everyone [a](b) \x1b[2J\n# heading"
    steps = [Result("hop", "roll", Status.PASSED, "done", 2), Result("hop", "gate a|b", Status.FAILED, said, 1)]
    outcome = Outcome("Upgrade", [Stage("hop", steps, [Lock("t", "writes", 1.5)])], "1.31.2", "Back on 1.31.2.")
    row = outcome.markdown().splitlines()[-1]
    assert row.count("|") == 5
    assert not set("<@[#\x1b") & set(row.replace("&#", ""))
    assert outcome.markdown().startswith("## Upgrade: FAILED")
    assert "\x1b" not in outcome.text()
    assert "@everyone" in ElementTree.fromstring(outcome.junit()).find(".//failure").text
    data = json.loads(json.dumps(outcome.as_json()))
    assert (data["ok"], data["stages"][0]["locks"]) == (False, [{"table": "t", "blocks": "writes", "seconds": 1.5}])
