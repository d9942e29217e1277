"""The boards as they ship, and their queries as Grafana would send them."""

import json
import re

from temporal_ops import assets
from temporal_ops.monitoring import BOARDS_FOLDER

SHIPPED = {file.stem: json.loads(file.read_text()) for file in sorted((assets.bundle() / BOARDS_FOLDER).glob("*.json"))}


def targets(board):
    return [(panel, target) for panel in board["panels"] for target in panel["targets"]]


def expand(expression, board, **chosen):
    """A variable that is not chosen stands at All. One that the board lacks raises KeyError."""
    values = {each["name"]: each.get("allValue") for each in board["templating"]["list"]}
    values |= {name: re.sub(r"[.^$*+?()[\]{}|]", r"\\\\\g<0>", text) for name, text in chosen.items() if name in values}
    values["__rate_interval"] = "20s"
    return re.sub(r"\$(\w+)", lambda found: values[found[1]], expression)
