"""Answers as Grafana's HTTP API is documented to. test_real_grafana.py holds it to the truth."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class StandIn:
    token = "glsa_stand_in"

    def __init__(self):
        self.url = None
        self.folders, self.boards, self.annotations, self.writes = {}, {}, [], []

    def answer(self, method, path, query, body):
        missing = 404, {"message": "Not found"}
        if method != "GET":
            self.writes.append((method, path))
        match method, path.split("/"):
            case "GET", ["folders", uid]:
                return (200, self.folders[uid]) if uid in self.folders else missing
            case "POST", ["folders"]:
                if body["uid"] in self.folders:
                    return 412, {"message": "The folder has been changed by someone else"}
                self.folders[body["uid"]] = body
                return 200, body
            case "GET", ["dashboards", "uid", uid]:
                return (200, self.boards[uid]) if uid in self.boards else missing
            case "POST", ["dashboards", "db"]:
                return self.save(body)
            case "GET", ["annotations"]:
                return 200, [each for each in self.annotations if set(query.get("tags", [])) <= set(each["tags"])]
            case "POST", ["annotations"]:
                self.annotations.append({**body, "id": len(self.annotations) + 1})
                return 200, {"id": len(self.annotations)}
            case "PATCH", ["annotations", number]:
                self.annotations[int(number) - 1].update(body)
                return 200, {"message": "Annotation patched"}
        return missing

    def save(self, body):
        board, folder = body["dashboard"], body.get("folderUid", "")
        before = self.boards.get(board["uid"])
        if folder and folder not in self.folders:
            return 400, {"message": "folder not found"}
        if before and not body.get("overwrite"):
            return 412, {"status": "version-mismatch", "message": "The dashboard has been changed by someone else"}
        version = before["dashboard"]["version"] + 1 if before else 1
        self.boards[board["uid"]] = {"dashboard": {**board, "id": 7, "version": version}, "meta": {"folderUid": folder}}
        return 200, {"uid": board["uid"], "status": "success", "version": version}


@contextmanager
def stand_in(prefix=""):
    grafana = StandIn()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers["Authorization"] != f"Bearer {grafana.token}":
                status, answer = 401, {"message": "Invalid API key"}
            else:
                path = url.path.removeprefix(f"{prefix}/api/")
                status, answer = grafana.answer(self.command, path, parse_qs(url.query), json.loads(sent or "null"))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        do_GET = do_POST = do_PATCH = respond

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        grafana.url = f"http://127.0.0.1:{server.server_port}{prefix}"
        try:
            yield grafana
        finally:
            server.shutdown()
