"""What the pages' script does. None of it differs between the homes."""

import re

from playwright.sync_api import expect

from harness.waiting import until

SHAPES = """
    from datetime import datetime

    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, Label, Param, TaskGroup

    with DAG("shapes", schedule="@daily", start_date=datetime(2024, 1, 1), catchup=True, params={"n": Param(1)}):
        with TaskGroup("extract") as extract:
            EmptyOperator(task_id="users") >> EmptyOperator(task_id="orders")
        extract >> Label("when ready") >> EmptyOperator(task_id="report")
"""

ASKING = """
    from airflow.providers.standard.operators.hitl import ApprovalOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG

    with DAG("asking", schedule=None):
        ApprovalOperator(task_id="review", subject="Ship it?") >> EmptyOperator(task_id="ship")
"""

LOCKED = """
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, Param

    params = {"api_token": "hushhush", "password": Param(type="string"), "n": 1}
    with DAG("locked", schedule=None, params=params):
        EmptyOperator(task_id="only")
"""

TALKING = """
    import time
    from pathlib import Path

    from airflow.sdk import DAG, task

    with DAG("talking", schedule=None):

        @task
        def talk():
            print("\\n".join(f"line {number:05} of the log" for number in range(20_000)), flush=True)
            while not Path("go").exists():
                time.sleep(0.05)
            print("the last word")

        talk()
"""


def test_the_grid_and_the_graph_work_by_keyboard(local_home, visit):
    local_home.deploy({"dags/shapes.py": SHAPES})
    me = visit(local_home, "/dags/shapes/backfills", timezone_id="Asia/Tokyo")
    page = me.page

    page.get_by_role("switch").click()
    me.sees(re.compile(r"This starts [\d,]+ runs"), within="#confirm")
    me.press("Cancel", within="#confirm")

    page.get_by_label(re.compile("^From")).fill("2024-01-02T09:00")
    page.get_by_label(re.compile("^To")).fill("2024-01-04T09:00")
    me.sees("Starts 3 runs", within=".preview")
    me.press("Start backfill")
    me.sees("3 of 3")
    assert local_home.api.get("dags/shapes")["is_paused"]

    me.follow("Grid")
    me.press("extract")
    expect(page.locator(".grid tbody tr")).to_have_count(2)
    for key in ["ArrowDown", "ArrowRight", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("2024-01-03.*/tasks/report$"))

    page.locator(".crumbs a").last.click()
    me.sees("2024-01-03 09:00:00", within=".facts")
    me.press("Asia/Tokyo")
    me.sees("2024-01-03 00:00:00", within=".facts")
    me.sees("when ready", within=".canvas")
    page.locator("[data-flip=extract]").press("Enter")
    expect(page.locator(".node")).to_have_count(2)
    width = page.locator(".node.folded").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.locator(".node.folded").bounding_box()["width"] > width

    me.follow("Rerun with conf")
    page.get_by_label("n", exact=True).fill("7")
    page.get_by_label("More conf").fill("{oops")
    me.press("Rerun")
    me.sees("More conf is not valid JSON", within="form [role=alert]")
    page.get_by_label("More conf").fill('{"extra": 0.10}')
    me.press("Rerun")
    me.follow("Conf and details")
    me.sees('"n": 7, "extra": 0.10')

    page.get_by_label("More actions").click()
    me.press("Delete…")
    me.press("Delete", within="#confirm")
    expect(page.locator(".grid .run")).to_have_count(2)


def test_the_forms_hide_secrets_and_keep_them(local_home, visit):
    local_home.deploy({"dags/locked.py": LOCKED})
    me = visit(local_home, "/dags/locked/trigger")
    page = me.page
    assert "hushhush" not in page.content()
    page.get_by_label("password").fill("hushhush typed")
    page.get_by_text("Date, run id and more conf").click()
    page.get_by_label("More conf").fill('{"db": {"secret": "hushhush too"}}')
    me.press("Trigger")
    me.follow("Rerun with conf")
    page.get_by_label("n", exact=True).fill("2")
    assert "hushhush" not in page.content()
    with page.expect_navigation():
        me.press("Rerun")

    run = until(lambda: local_home.api.runs("locked")[0], lambda run: run["conf"]["n"] == 2)
    assert run["conf"] == {"password": "hushhush typed", "db": {"secret": "hushhush too"}, "n": 2}


def test_an_approval_is_found_from_home_and_a_hidden_tab_does_not_poll(local_home, visit):
    local_home.deploy({"dags/asking.py": ASKING})
    run = local_home.api.trigger("asking").wait_for_task("review", "awaiting_input")
    me = visit(local_home)
    page = me.page
    page.clock.install()
    me.follow("review")

    page.evaluate("""() => {
        const send = fetch;
        window.polls = 0;
        window.fetch = (...request) => (polls++, send(...request));
        window.hide = (value) => {
            Object.defineProperty(document, "hidden", {value, configurable: true});
            document.dispatchEvent(new Event("visibilitychange"));
        };
        hide(true);
    }""")
    page.clock.run_for("10:00")
    assert page.evaluate("polls") == 0
    assert page.evaluate("hide(false), polls") == 1

    me.press("Approve")
    run.wait("success")
    me.sees("success", within=".heading .state")

    page.get_by_label("More actions").click()
    me.press("Mark as failed…")
    page.locator("dialog[open]").get_by_label("Downstream").check()
    me.sees("Marks 2 tasks", within="dialog[open]")
    me.press("Mark as failed", within="dialog[open]")
    until(run.states, lambda states: states == {"review": "failed", "ship": "failed"})


def test_a_long_log_follows_pages_and_is_searched_whole(local_home, visit):
    local_home.deploy({"dags/talking.py": TALKING})
    run = local_home.api.trigger("talking", dag_run_id="one").wait_for_task("talk", "running")
    me = visit(local_home, "/dags/talking/runs/one/tasks/talk")
    me.sees("line 19999", within=".log")
    local_home.project.write({"go": ""})
    expect(me.page.get_by_text("the last word")).to_be_in_viewport()
    run.wait()
    me.page.reload()

    def numbers():
        return [int(number) for number in re.findall(r"line (\d+)", me.page.locator(".log").inner_text())]

    end = numbers()
    me.follow("Earlier")
    assert numbers()[-1] == end[0] - 1
    me.follow("Later")
    assert numbers()[0] == end[0]

    me.page.get_by_label("Search the whole log").fill("LINE 00500")
    me.sees("1 matching line", within=".log")
    me.page.locator(".log a").click()
    me.sees("line 00500", within="#found")
    assert {499, 501} < set(numbers())


def test_pools_variables_users_and_tokens_are_managed(local_home, visit):
    me, api = visit(local_home, "/pools"), local_home.api

    def add(link, fields):
        me.follow(link)
        for label, text in fields.items():
            me.page.get_by_label(label, exact=True).fill(text)
        with me.page.expect_navigation():
            me.press("Save")

    add("Add a pool", {"Name": "api", "Slots": "3", "At most this many starts": "5", "In this many seconds": "60"})
    me.sees("5 starts in 1 min")
    add("api", {"Slots": "4", "At most this many starts": "", "In this many seconds": ""})
    assert [api.get("pools/api")[field] for field in ("slots", "rate")] == [4, None]

    me.follow("Variables")
    add("Add a Variable", {"Key": "a/b token", "Value": "hush"})
    add("a/b token", {"Description": "kept"})
    assert "hush" not in me.page.content()
    assert [(each["value"], each["description"]) for each in api.get("export/variables")["variables"]] == [
        ("hush", "kept")
    ]
    me.press("Delete a/b token")
    me.press("Delete", within="#confirm")
    me.sees("No Variables")

    me.follow("Users")
    add("Add a user", {"Username": "reader", "Password": "a long enough password"})
    assert api.get("users/reader")["role"] == "viewer"

    me.follow("Tokens")
    me.press("Make a token")
    me.page.get_by_label("What it is for").fill("reports")
    me.press("Make it")
    expect(me.page.locator("#secret")).to_be_visible()
    token = me.page.locator("#secret").input_value()
    assert type(api)(api.url, token).get("me")["username"] == "admin"
