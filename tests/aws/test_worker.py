"""What a task finds in the worker."""

import pytest

pytestmark = pytest.mark.aws


@pytest.fixture
def home(aws_home):
    return aws_home


def test_files_follow_the_run_between_workers_with_disks_of_their_own(home):
    source = """
        import os
        from pathlib import Path

        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.providers.standard.operators.empty import EmptyOperator
        from airflow.sdk import DAG, task

        def look():
            paths = ["/tmp/x.csv", "data.json", "include/seed"]
            return {"disk": os.stat("/tmp").st_dev, "found": [path for path in paths if os.path.exists(path)]}

        with DAG("files_UNIQUE"):
            @task
            def write(run_id=None):
                before = look()
                Path("/tmp/x.csv").write_text(run_id)
                Path("data.json").write_text("!")
                os.remove("include/seed")
                return before

            # Another function, and so surely another /tmp.
            far = task(look, queue="large")()
            write() >> EmptyOperator(task_id="between") >> far
            far >> BashOperator(task_id="read", bash_command="cat /tmp/x.csv /tmp/.leeward-project/data.json")

        with DAG("rivals_UNIQUE"):
            private = {"executor_config": {"share_files": False}}
            a, b, c = (
                BashOperator(task_id=name, bash_command=f"echo {name} > /tmp/out", **(private if name == "c" else {}))
                for name in "abc"
            )
            [a, b] >> BashOperator(task_id="join", bash_command="true", retries=3)
            [a, c] >> BashOperator(task_id="peaceful", bash_command="cat /tmp/out")
    """
    home.deploy({"dags/files.py": source, "include/seed": "seed"})
    for _ in range(2):
        run = home.api.trigger(home.id("files")).wait()
        assert run.xcom("write")["disk"] != run.xcom("look")["disk"], "these workers share a /tmp"
        assert run.xcom("write")["found"] == ["include/seed"]
        assert run.xcom("look")["found"] == ["/tmp/x.csv", "data.json"]
        assert run.xcom("read") == f"{run.run_id}!"

    run = home.api.trigger(home.id("rivals")).wait("failed")
    assert "tasks a and b ran side by side and left different contents at /tmp/out" in run.log("join")
    assert run.xcom("peaceful") == "a"


def test_a_task_has_a_home_and_a_role_but_none_of_the_engine_s_keys(home):
    source = """
        import json, os, urllib.request
        from pathlib import Path

        from airflow.sdk import DAG, task

        with DAG("who_UNIQUE"):
            @task(queue="celery_of_old")
            def look():
                (Path.home() / ".settings").write_text("writable")
                headers = {"Authorization": os.environ["AWS_CONTAINER_AUTHORIZATION_TOKEN"]}
                request = urllib.request.Request(os.environ["AWS_CONTAINER_CREDENTIALS_FULL_URI"], headers=headers)
                return {"names": list(os.environ), "role": json.load(urllib.request.urlopen(request))["AccessKeyId"]}

            look()
    """
    home.deploy({"dags/who.py": source})
    run = home.api.trigger(home.id("who")).wait()
    found = run.xcom("look")
    assert found["role"]
    assert not [name for name in found["names"] if name.startswith(("STACK_", "AWS_SE", "AWS_ACCESS", "AWS_LAMBDA"))]
    assert "No worker has ever read the queue celery_of_old" in run.log("look")


def test_a_full_disk_and_a_lack_of_memory_are_named(home):
    source = """
        import os, signal
        from airflow.sdk import DAG, task

        with DAG("limits_UNIQUE"):
            @task
            def fill():
                with open("/tmp/large", "wb") as file:
                    while True:
                        file.write(bytes(1 << 24))

            @task(trigger_rule="all_done")
            def swell():
                # What the kernel does to a process when memory runs out.
                os.kill(os.getpid(), signal.SIGKILL)

            fill() >> swell()
    """
    home.deploy({"dags/limits.py": source})
    run = home.api.trigger(home.id("limits")).wait("failed")
    assert "disk is full" in run.log("fill") and "WorkerDisk" in run.log("fill")
    assert "out of memory" in run.log("swell")


def test_scripts_and_virtualenv_tasks_need_no_internet(home):
    """A worker here has no uv, and no settings with which to reach a package index."""
    source = """
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.sdk import DAG, task

        with DAG("tools_UNIQUE"):
            BashOperator(task_id="script", bash_command="slugify 'Fair Winds'")

            @task.virtualenv(requirements="old.txt", system_site_packages=False)
            def version():
                import six
                return six.__version__

            version()
    """
    home.deploy({"dags/tools.py": source, "dags/old.txt": "# older than the project's\nsix==1.15.0\n"})
    run = home.api.trigger(home.id("tools")).wait()
    assert (run.xcom("script"), run.xcom("version")) == ("fair-winds", "1.15.0")
