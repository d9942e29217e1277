"""Grafana's HTTP API: a folder of boards, and annotations. Every call is safe to repeat."""

import os
from collections.abc import Collection
from typing import Any, Literal
from urllib.parse import urlencode

import requests
from grafana_api.grafana_api import GrafanaAPI, GrafanaException
from pydantic import HttpUrl, ValidationError

from temporal_ops.errors import OpsError, Refused, Unreachable

# Every board shows the annotations that carry this tag.
ANNOTATION_TAG = "temporal-ops"
_TIMEOUT = 30
_CURES = {
    400: "If the board is provisioned from a file, deliver it that way only.",
    401: "Set GRAFANA_TOKEN to a valid service account token.",
    403: "The account needs the Editor role.",
    404: "Is this Grafana's root URL?",
}

Outcome = Literal["created", "updated", "unchanged"]


class Grafana:
    def __init__(self, url: str, token: str) -> None:
        try:
            parts = HttpUrl(url)
        except ValidationError:
            raise Refused("Grafana's URL must look like https://grafana.example.com") from None
        if parts.username or parts.password or parts.query or parts.fragment:
            raise Refused("give Grafana's root URL alone; credentials go in GRAFANA_TOKEN")
        token = token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise Refused("set GRAFANA_TOKEN to the token of a Grafana service account with the Editor role")
        self.url = str(parts).rstrip("/")
        prefix = f"{(parts.path or '').strip('/')}/".lstrip("/")
        self._api = GrafanaAPI(token, parts.host, parts.port, prefix, parts.scheme, timeout=_TIMEOUT)

    @classmethod
    def from_environment(cls, url: str | None = None) -> "Grafana | None":
        """The Grafana at `url` or GRAFANA_URL, with GRAFANA_TOKEN. None if there is no URL."""
        url = url or os.environ.get("GRAFANA_URL")
        return cls(url, os.environ.get("GRAFANA_TOKEN", "")) if url else None

    def ensure_folder(self, uid: str, title: str) -> None:
        if self._call("GET", f"/folders/{uid}", tolerated=[404]) is None:
            # A conflict means that another push has just made it.
            self._call("POST", "/folders", {"uid": uid, "title": title}, tolerated=[409, 412])

    def push_board(self, board: dict[str, Any], folder_uid: str) -> Outcome:
        """Sends nothing when Grafana has this board already, so that its version history stays short."""
        found = self._call("GET", f"/dashboards/uid/{board['uid']}", tolerated=[404])
        if found and found["meta"].get("folderUid") == folder_uid and _content(found["dashboard"]) == _content(board):
            return "unchanged"
        body = {"dashboard": {**board, "id": None}, "folderUid": folder_uid, "overwrite": True}
        self._call("POST", "/dashboards/db", {**body, "message": "temporal-ops dashboards push"})
        return "updated" if found else "created"

    def annotate(self, operation: str, text: str, start: float, end: float | None = None) -> None:
        """Mark an operation on the boards. A later call for the same `operation` changes its text and sets its end."""
        tags = [ANNOTATION_TAG, operation]
        body: dict[str, Any] = {"text": text} | ({"timeEnd": round(end * 1000)} if end else {})
        if found := self._call("GET", f"/annotations?{urlencode({'tags': tags}, doseq=True)}"):
            self._call("PATCH", f"/annotations/{found[0]['id']}", body)
        else:
            self._call("POST", "/annotations", {**body, "tags": tags, "time": round(start * 1000)})

    def _call(self, method: str, path: str, body: object = None, tolerated: Collection[int] = ()) -> Any:
        try:
            return getattr(self._api, method)(path, json=body)
        except GrafanaException as error:
            if error.status_code in tolerated:
                return None
            cure = _CURES.get(error.status_code, "")
            raise OpsError(f"Grafana refused {method} /api{path}: {error.message[:300]}\n{cure}".strip()) from None
        except requests.JSONDecodeError:
            raise OpsError(f"{self.url} did not answer in JSON. {_CURES[404]}") from None
        except requests.exceptions.SSLError:
            raise Unreachable(f"TLS to {self.url} failed. For a private CA, set REQUESTS_CA_BUNDLE.") from None
        except requests.RequestException as error:
            raise Unreachable(f"cannot reach Grafana at {self.url} ({type(error).__name__})") from None


def _content(board: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in board.items() if key not in ("id", "version")}
