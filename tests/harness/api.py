"""A client of the REST API."""

from dataclasses import dataclass
from urllib.parse import quote

import httpx

from harness.waiting import PATIENCE, until


class Api:
    """Paths are relative to /api/v2, unless they start with a slash. Keywords are query parameters."""

    def __init__(self, url, token=None):
        self.url = url
        self.token = token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Plain HTTP on loopback: loading certificates would only slow every test.
        self.http = httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)

    @classmethod
    def signed_in(cls, url, username, password):
        return cls(url, cls(url).post("/auth/token", {"username": username, "password": password})["access_token"])

    def request(self, method, path, **options):
        """Gives the httpx response, whatever its status."""
        return self.http.request(method, path if path.startswith("/") else f"/api/v2/{path}", **options)

    def call(self, method, path, body=None, **query):
        """Gives the reply's JSON, and fails the test on an error."""
        response = self.request(method, path, json=body, params=query or None)
        assert response.is_success, f"{method} {path} gave {response.status_code}: {response.text}"
        return response.json() if response.content else None

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def post(self, path, body=None, **query):
        return self.call("POST", path, body, **query)

    def put(self, path, body=None, **query):
        return self.call("PUT", path, body, **query)

    def patch(self, path, body, **query):
        return self.call("PATCH", path, body, **query)

    def delete(self, path, **query):
        return self.call("DELETE", path, **query)

    def all(self, path, field, **query):
        """Every page of a list."""
        items = []
        while True:
            page = self.get(path, limit=1000, offset=len(items), **query)
            items += page[field]
            if not page[field] or len(items) >= page["total_entries"]:
                return items

    def unpause(self, dag_id):
        self.patch(f"dags/{dag_id}", {"is_paused": False})

    def trigger(self, dag_id, *, unpause=True, **body):
        """Starts a run. Keywords are fields of the request's body."""
        if unpause:
            self.unpause(dag_id)
        return Run(self, dag_id, self.post(f"dags/{dag_id}/dagRuns", {"logical_date": None} | body)["dag_run_id"])

    def runs(self, dag_id, **query):
        return self.all(f"dags/{dag_id}/dagRuns", "dag_runs", **query)

    def run(self, dag_id, run_id):
        return Run(self, dag_id, run_id)


@dataclass
class Run:
    api: Api
    dag_id: str
    run_id: str

    @property
    def path(self):
        return f"dags/{self.dag_id}/dagRuns/{quote(self.run_id, safe='')}"

    def get(self):
        return self.api.get(self.path)

    def wait(self, state="success", timeout=PATIENCE):
        """Waits until the run has ended or is in `state`, and checks that it is."""
        found = until(lambda: self.get()["state"], lambda found: found in (state, "success", "failed"), timeout)
        assert found == state, f"{self.dag_id} ended as {found}: {self.states()}\n{self.failure_logs()}"
        return self

    def instances(self):
        return self.api.all(f"{self.path}/taskInstances", "task_instances")

    def instance(self, task_id, map_index=-1):
        return self.api.get(f"{self.path}/taskInstances/{task_id}" + (f"/{map_index}" if map_index >= 0 else ""))

    def states(self):
        """By task id, or by `(task id, map index)` for a mapped task."""
        return {
            each["task_id"] if each["map_index"] < 0 else (each["task_id"], each["map_index"]): each["state"]
            for each in self.instances()
        }

    def wait_for_task(self, task_id, state, map_index=-1, timeout=PATIENCE):
        key = task_id if map_index < 0 else (task_id, map_index)
        until(self.states, lambda states: key in states and states[key] == state, timeout)
        return self

    def xcom(self, task_id, key="return_value", map_index=-1):
        path = f"{self.path}/taskInstances/{task_id}/xcomEntries/{quote(key, safe='')}"
        return self.api.get(path, map_index=map_index)["value"]

    def log(self, task_id, try_number=None, map_index=-1):
        """The log of a try, by default the latest, as far as it has been written."""
        try_number = try_number or self.instance(task_id, map_index)["try_number"]
        path, text, query = f"{self.path}/taskInstances/{task_id}/logs/{try_number}", "", {"map_index": map_index}
        while True:
            response = self.api.request("GET", path, params=query, headers={"Accept": "text/plain"})
            assert response.is_success, f"GET {path} gave {response.status_code}: {response.text}"
            text += response.text
            query["token"] = response.headers.get("Leeward-Continuation-Token")
            if not (query["token"] and response.text):
                return text

    def failure_logs(self):
        failed = [each for each in self.instances() if each["state"] == "failed" and each["try_number"]]
        return "\n".join(self.log(each["task_id"], map_index=each["map_index"])[-3000:] for each in failed[:3])
