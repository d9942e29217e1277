"""What can be known about the boards without a Grafana or a Prometheus."""

import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import jsonschema
import promql_parser
import pytest

from temporal_ops.monitoring.panels import Unit
from tests.oncall.boards import SHIPPED, expand, targets

each_board = pytest.mark.parametrize("uid", SHIPPED)
SCHEMAS = os.environ.get("GRAFANA_SCHEMAS")


@each_board
def test_house_rules(uid):
    board = SHIPPED[uid]
    assert board["uid"] == uid
    assert len(uid) <= 40
    assert board["templating"]["list"][0]["type"] == "datasource"
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"]) <= 12
    cells = []
    for panel in board["panels"]:
        assert panel["type"] in ("timeseries", "stat", "table")
        assert panel["description"]
        assert panel["fieldConfig"]["defaults"]["unit"] in get_args(Unit)
        assert panel["datasource"]["uid"] == "${datasource}"
        assert len({target["refId"] for target in panel["targets"]}) == len(panel["targets"]) > 0
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        assert x + width <= 24
        cells += itertools.product(range(x, x + width), range(y, y + height))
    assert len(set(cells)) == len(cells), "panels overlap"
    assert set(re.findall(r"/d/([\w-]+)", json.dumps(board))) <= SHIPPED.keys()


@each_board
def test_queries_parse_and_use_only_defined_variables(uid):
    for _, target in targets(SHIPPED[uid]):
        promql_parser.parse(expand(target["expr"], SHIPPED[uid]))


@pytest.mark.slow
@pytest.mark.skipif(not SCHEMAS, reason="GRAFANA_SCHEMAS does not name the Foundation SDK's jsonschema folder")
@each_board
def test_grafanas_own_schemas(uid):
    def validate(value, kind, definition):
        schema = json.loads((Path(SCHEMAS) / f"{kind}.jsonschema.json").read_text())
        if kind == "dashboard":
            # Grafana takes any value in these, such as a name. The schema's generator writes "any" as "object".
            schema["definitions"]["DynamicConfigValue"]["properties"]["value"] = {}
            schema["definitions"]["MatcherConfig"]["properties"]["options"] = {}
        jsonschema.validate(value, {"$ref": f"#/definitions/{definition}", "definitions": schema["definitions"]})

    validate(SHIPPED[uid], "dashboard", "Dashboard")
    for panel, target in targets(SHIPPED[uid]):
        validate(panel["options"], panel["type"], "Options")
        validate(target, "prometheus", "Dataquery")


def test_nothing_at_run_time_needs_the_foundation_sdk():
    program = (
        "import sys, temporal_ops.cli.main, temporal_ops.flows.dashboards, temporal_ops.flows.export, "
        "temporal_ops.flows.doctor, temporal_ops.targets.local.monitoring; "
        "sys.exit('grafana_foundation_sdk' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
