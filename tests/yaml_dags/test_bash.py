"""The native Bash operator."""

import json


def test_bash_maps_skips_fails_and_renders_a_value_once(home):
    dag = """
        shell_UNIQUE:
          tasks:
            odd: {operator: bash, bash_command: "echo one; echo '{''{ ds }}  '"}
            copied: {operator: bash, dependencies: [odd], bash_command: "echo '{{ ti.xcom_pull('odd') }}'"}
            script: {operator: bash, bash_command: scripts/greet.sh, params: {name: Ann}}
            pairs:
              operator: bash
              expand: {bash_command: [echo a$N, "echo {{ 'b' }}$N"], env: [{N: 1}, {N: 2}]}
            joined: {operator: bash, dependencies: [pairs], bash_command: "echo {{ outputs.pairs | join('-') }}"}
            skips: {operator: bash, bash_command: exit 99}
            fails: {operator: bash, bash_command: exit 99, skip_on_exit_code: null}
            slow: {operator: bash, bash_command: sleep 600, execution_timeout: 200ms}
            early: {operator: bash, bash_command: "echo {{ outputs.odd }}"}
            undefined: {operator: bash, bash_command: "echo {{ run_idd }}"}
            after-skip:
              {operator: bash, dependencies: skips, trigger_rule: all_done, bash_command: "{{ outputs.skips.a }}"}
            hyphen: {operator: bash, bash_command: "echo {{ outputs.after-skip }}"}
    """
    home.deploy({"dags/shell.yaml": dag, "dags/scripts/greet.sh": b"echo hi {{ params.name }}\r\n"})
    run = home.api.trigger(home.id("shell")).wait("failed")
    assert [run.xcom(task) for task in ("copied", "script", "joined")] == ["{{ ds }}", "hi Ann", "a1-a2-b1-b2"]
    assert [run.states()[task] for task in ("skips", "fails", "slow")] == ["skipped", "failed", "failed"]
    assert "did you mean 'run_id'?" in run.log("undefined")
    assert "add it to this task's dependencies" in run.log("early")
    assert "'skips' was skipped, failed or gave no result" in run.log("after-skip")
    assert "outputs['after-skip']" in run.log("hyphen")
    assert "timed out" in run.log("slow") and "stopped" not in run.log("slow")


def test_a_command_that_needs_no_shell_meets_what_it_would_under_bash(home):
    given = {"PATH": "/usr/bin:/bin", "OLDPWD": "/usr", "SHLVL": "3", "NOT.A.NAME": "a b"}
    commands = {"env": "env -0", "missing": "no-such-program a", "false": "false", "path": "printenv PWD"}
    tasks = {
        f"{name}_{way}": {"operator": "bash", "bash_command": command + ending, "cwd": "dags", "env": given}
        for name, command in commands.items()
        for way, ending in {"direct": "", "shell": " # A comment needs the shell."}.items()
    }
    home.deploy({"dags/simple.yaml": json.dumps({"simple_UNIQUE": {"tasks": tasks}})})
    run = home.api.trigger(home.id("simple")).wait("failed")
    direct, shell = (set(run.xcom(f"env_{way}").split("\0")) for way in ("direct", "shell"))
    differing = {line.partition("=")[0] for line in direct ^ shell}
    # On Lambda the two may have different workers.
    assert differing - {"LEEWARD_STARTED_BY"} == {"AIRFLOW_CTX_TASK_ID"}
    assert run.xcom("path_direct") == run.xcom("path_shell")
    assert "no-such-program: command not found" in run.log("missing_direct")
    assert "exited with code 1" in run.log("false_direct")


def test_a_command_has_a_private_folder_that_goes_with_it(home):
    tasks = {
        "mode": {"operator": "bash", "bash_command": "stat -c %a ."},
        "writes": {"operator": "bash", "bash_command": "touch file; pwd"},
        "looks": {"operator": "bash", "bash_command": "test ! -e {{ outputs.writes }}", "dependencies": ["writes"]},
    }
    home.deploy({"dags/private.yaml": json.dumps({"private_UNIQUE": {"tasks": tasks}})})
    assert home.api.trigger(home.id("private")).wait().xcom("mode") == "700"


def test_no_folder_serves_two_commands_and_none_outlives_the_program(project, tmp_path):
    temporary, used = tmp_path / "temporary", tmp_path / "used"
    temporary.mkdir()
    commands = [f"pwd >> {used}"] * 3 + ["sleep 0.01; rm -rf ../leeward-command-*"] + [f"pwd -P >> {used}"] * 3
    tasks = {
        f"t{n}": {"operator": "bash", "bash_command": command, "dependencies": [f"t{n - 1}"] if n else []}
        for n, command in enumerate(commands)
    }
    project.write({"dags/a.yaml": json.dumps({"a": {"tasks": tasks}})})
    project.run("dags", "test", "a", env={"TMPDIR": temporary})
    assert len(set(used.read_text().split())) == 6
    assert list(temporary.iterdir()) == []


def test_airflows_class_gets_variables_where_dag_factory_gave_them(project):
    commands = {
        "quoted": {"bash_command": """echo '$WHO' "it's $WHO" \\'$WHO"""},
        "hidden": {"bash_command": "echo $WHO $OWN", "env": {"OWN": "mine"}},
        "own": {"bash_command": "# don't\nWHO=you; cd /usr; echo $WHO $PWD", "env": {"A": "b"}},
        "as_data": {"bash_command": 'echo "$CODE"'},
    }
    tasks = {name: {"operator": "airflow.operators.bash.BashOperator", **task} for name, task in commands.items()}
    tasks["ours"] = {"operator": "bash", "bash_command": "echo '$WHO'"}
    project.write({"dags/a.yaml": json.dumps({"a": {"tasks": tasks}})})
    ended = project.json("dags", "test", "a", env={"WHO": "me", "OWN": "theirs", "CODE": "$(date)"})
    results = {task["task_id"]: task["return_value"] for task in ended["tasks"]}
    assert results.pop("own") == "you /usr"
    assert results == {"quoted": "me it's me 'me", "hidden": "me mine", "as_data": "$(date)", "ours": "$WHO"}
