"""Sends the boards that ship with the toolkit to Grafana."""

import json

from temporal_ops import assets
from temporal_ops.adapters.grafana import Grafana, Outcome
from temporal_ops.monitoring import BOARDS_FOLDER, GRAFANA_FOLDER_TITLE, GRAFANA_FOLDER_UID


def push(grafana: Grafana, folder_uid: str = GRAFANA_FOLDER_UID) -> dict[str, Outcome]:
    grafana.ensure_folder(folder_uid, GRAFANA_FOLDER_TITLE if folder_uid == GRAFANA_FOLDER_UID else folder_uid)
    boards = [json.loads(file.read_bytes()) for file in sorted((assets.bundle() / BOARDS_FOLDER).glob("*.json"))]
    return {board["uid"]: grafana.push_board(board, folder_uid) for board in boards}
