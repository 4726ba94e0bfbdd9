"""Takes a picture of every page, in both themes and at phone width, for a person to look through.

    PYTHONPATH=tests python -m browser.screenshots FOLDER [WORD ...]

The words choose pictures by name. The project in FOLDER is filled once, and used again.
"""

import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

from harness.browser import Visitor, chromium
from harness.project import Project
from harness.server import ADMIN_PASSWORD, Server
from harness.waiting import until

LOOKS = {
    "light": {"color_scheme": "light"},
    "phone": {"color_scheme": "light", "viewport": {"width": 390, "height": 800}, "has_touch": True},
    "dark": {"color_scheme": "dark"},
}


def fill(api):
    now = datetime.now(UTC)
    api.post("pools", {"name": "printers", "slots": 0, "description": "Label printers in the stores"})
    api.post("connections", {"connection_id": "warehouse", "conn_type": "postgres", "host": "db", "password": "x"})
    api.post("variables", {"key": "regions", "value": '["europe", "americas"]', "description": "Where we sell"})
    api.post("users", {"username": "analyst", "password": "a long enough password", "role": "viewer"})
    api.post("tokens", {"name": "Nightly export"})
    api.unpause("revenue_dashboard")
    for dag_id, span in [("daily_orders", timedelta(days=16)), ("warehouse_models", timedelta(hours=12))]:
        dates = {"from_date": (now - span).isoformat(), "to_date": now.isoformat()}
        backfill = api.post("backfills", {"dag_id": dag_id, "max_active_runs": 8} | dates)
        until(lambda path=f"backfills/{backfill['id']}": api.get(path)["completed_at"], timeout=900)
        api.unpause(dag_id)
    api.trigger("release_prices", dag_run_id="spring", conf={"list": "spring"}).wait_for_task(
        "review", "awaiting_input"
    )


def pages(api):
    def failed_run(dag_id):
        return f"/dags/{dag_id}/runs/{quote(api.runs(dag_id, state='failed')[-1]['dag_run_id'])}"

    dag, run, waiting = "/dags/daily_orders", failed_run("daily_orders"), "/dags/release_prices/runs/spring"
    large, task = failed_run("warehouse_models"), f"{run}/tasks/load/mapped/2"
    tops = ["dags", "dag_runs", "assets", "connections", "variables", "pools", "workers", "users", "tokens", "events"]
    dag_views = ["graph", "runs", "durations", "calendar", "backfills", "code", "details", "trigger"]
    return (
        {"home": "/", "plugins": "/plugins", "connection": "/connections?edit=warehouse", "dag-grid": dag}
        | {name: f"/{name}" for name in tops}
        | {"assets-graph": "/assets/graph", "asset": f"/assets/{api.get('assets')['assets'][0]['id']}"}
        | {f"dag-{view}": f"{dag}/{view}" for view in dag_views}
        | {"dag-task": f"{dag}/tasks/load", "run-graph": run, "run-waiting": waiting}
        | {f"run-{view}": f"{run}/{view}" for view in ["tasks", "gantt", "timeline", "details", "rerun"]}
        | {"task-log": task, "task-mapped": f"{run}/tasks/load", "task-approval": f"{waiting}/tasks/review"}
        | {"task-details": f"{task}/details", "task-xcom": f"{run}/tasks/load/mapped/0/xcom"}
        | {"task-fields": f"{run}/tasks/extract.orders/rendered_templates"}
        | {"large-grid": "/dags/warehouse_models?flip=billing", "large-folded": large}
        | {"large-open": f"{large}?groups=open", "large-gantt": f"{large}/gantt"}
    )


def main(folder, *words):
    project = Project(Path(folder) / "project")
    shutil.copytree(Path(__file__).with_name("showcase"), project.root, dirs_exist_ok=True)
    with Server(project) as server:
        if not server.api.runs("release_prices"):
            fill(server.api)
        with chromium() as browser:
            for look, options in LOOKS.items():
                visitor = Visitor(browser, server.url, **options)
                visitor.open("/")
                visitor.page.screenshot(path=f"{folder}/login-{look}.png")
                visitor.sign_in("admin", ADMIN_PASSWORD)
                for name, path in pages(server.api).items():
                    if not words or any(word in f"{name}-{look}" for word in words):
                        visitor.open(path)
                        visitor.page.screenshot(path=f"{folder}/{name}-{look}.png")
                        if visitor.page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                            print(f"{name}-{look} is wider than the screen")
                print(look, visitor.problems)
                visitor.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
