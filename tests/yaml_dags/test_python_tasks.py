"""A project written for dag-factory."""

import json
import math
from datetime import date, datetime

import pytest

from harness.waiting import until

STEPS = """
    from airflow.sdk import BaseOperator, Variable

    def numbers():
        return [1, 2]

    def scale(number, factor):
        return number * factor

    def describe(values, day):
        return f"{list(values)} on {day!r}"

    def note(context, key):
        Variable.set(key, context["ti"].task_id)

    class Echo(BaseOperator):
        template_fields = ("text",)

        def __init__(self, text, pause, **kwargs):
            super().__init__(**kwargs)
            self.text, self.pause = text, pause

        def execute(self, context):
            return f"{self.text} {self.pause} {self.retries}"
"""


def test_callables_operators_mapping_and_callbacks(home):
    dag = """
        default:
          default_args:
            retries: 2
            pause: {__type__: datetime.timedelta, minutes: 1}
        factory_UNIQUE:
          schedule: "@daily"
          end_date: 2024-03-02
          params: {who: Ann}
          task_groups: {maths: {tooltip: Sums}}
          tasks:
            numbers:
              operator: airflow.operators.python.PythonOperator
              python_callable_name: numbers
              python_callable_file: /usr/local/airflow/dags/steps.py
            scale:
              decorator: airflow.decorators.task
              python_callable: steps.scale
              task_group_name: maths
              partial: {factor: 10}
              expand: {number: +numbers}
            describe: {decorator: airflow.sdk.task, python_callable: steps.describe, values: +scale, day: 2024-01-02}
            echo: {operator: steps.Echo, text: "{{ params.who }}"}
            native:
              operator: bash
              expand: {item: numbers.output}
              bash_command: echo {{ item }}
              on_success_callback: {callback: steps.note, key: noted_UNIQUE}
            only_jinja2: {operator: bash, bash_command: "echo {{ 2048 | filesizeformat }}"}
    """
    loader = """
        from airflow import DAG
        from dagfactory import load_yaml_dags

        load_yaml_dags(globals_dict=globals())
    """
    files = {"dags/factory.yml": dag, "dags/steps.py": STEPS, "dags/load.py": loader, "dags/own.yml": "tables: [a]"}
    home.deploy(files)
    assert home.json("dags", "list-import-errors") == []
    run = home.api.trigger(home.id("factory")).wait()
    assert run.xcom("describe") == "[10, 20] on datetime.date(2024, 1, 2)"
    assert (run.xcom("echo"), run.xcom("native", map_index=1)) == ("Ann 0:01:00 2", "2")
    assert run.xcom("only_jinja2") == "2.0 kB"
    noted = until(lambda: home.api.request("GET", f"variables/{home.id('noted')}"), lambda reply: reply.is_success)
    assert noted.json()["value"] == "native"


CHOOSY = """
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import Asset, task

    class Rollback(BashOperator):
        def __init__(self, **kwargs):
            super().__init__(trigger_rule="one_failed", **kwargs)

    class Dogged(BashOperator):
        def __init__(self, retries=2, **kwargs):
            super().__init__(retries=retries, outlets=[Asset("dogged_UNIQUE")], **kwargs)

    @task.branch(retries=4)
    def pick():
        return "left"

    def owner(dag):
        return repr((dag.default_args["owner"], dag.default_args["retry_delay"].seconds))

    def choose():
        return "right"
"""


def test_what_a_class_or_decorator_chooses_reaches_the_engine(home):
    dag = """
        choosy_UNIQUE:
          default_args: {trigger_rule: none_failed, retry_delay: 1s, owner: data, bash_command: "true"}
          tasks:
            dogged: {operator: choosy.Dogged, bash_command: "test {{ ti.try_number }} = 2"}
            told: {operator: choosy.Dogged, retries: 0, executor_config: {pools: {default_pool: 2}}}
            mapped: {operator: choosy.Rollback, dependencies: told, expand: {env: [{A: b}]}}
            rollback: {operator: choosy.Rollback, dependencies: told}
            pick: {decorator: airflow.sdk.task, python_callable: choosy.pick}
            left: {operator: bash, dependencies: pick, executor_config: {pools: {default_pool: 3}}}
            other: {operator: empty, dependencies: pick}
            choose: {decorator: airflow.sdk.task.branch, python_callable: choosy.choose}
            right: {operator: python, python_callable: choosy.owner, dependencies: choose}
            wrong: {operator: empty, dependencies: choose}
            last: {decorator: airflow.sdk.teardown, python_callable: choosy.choose, dependencies: right}
    """
    home.deploy({"dags/choosy.yaml": dag, "dags/choosy.py": CHOOSY})
    run = home.api.trigger(home.id("choosy")).wait()
    skipped = {name for name, state in run.states().items() if state == "skipped"}
    assert (skipped, run.xcom("right")) == ({"rollback", "other", "wrong"}, "('data', 1)")
    tasks = {task["task_id"]: task for task in home.api.get(f"dags/{home.id('choosy')}/tasks")["tasks"]}
    assert [tasks[name]["retries"] for name in ("dogged", "told", "pick", "right")] == [2, 0, 4, 0]
    assert [tasks[name]["pool_slots"] for name in ("told", "left")] == [2, 3]
    assert [tasks[name]["trigger_rule"] for name in ("right", "last")] == ["none_failed", "all_done_setup_success"]
    assert len(home.api.get("assets/events", source_dag_id=home.id("choosy"))["asset_events"]) == 2


def test_a_wrong_path_or_argument_is_an_error_of_the_file(project):
    dags = """
        path:
          tasks:
            a: {operator: steps.Ecko}
        argument:
          tasks:
            a: {operator: steps.Echo, text: a, pause: 1, colour: red}
        good: {tasks: {a: {operator: empty}}}
    """
    loader = "from dagfactory import load_yaml_dags  # airflow dag\nload_yaml_dags(globals(), config_dict={'a': {}})"
    project.write({"dags/a.yaml": dags, "dags/steps.py": STEPS, "dags/load.py": loader})
    checked = project.json("check", status=1)
    problems = {(each["file"], each["line"]): each["message"] for each in checked["problems"]}
    assert "Ecko" in problems["dags/a.yaml", 3]
    assert "colour" in problems["dags/a.yaml", 6]
    assert "from a dict" in problems["dags/load.py", 2]


def test_a_template_that_needs_jinja2_is_refused_where_there_is_no_python_class(project):
    project.write({"dags/a.yaml": "a: {tasks: {b: {operator: wait, target_time: '{{ ds | center }}'}}}"})
    assert "needs Python's Jinja2" in project.run("dags", "test", "a", "2024-03-01", status=1).stderr


def test_values_and_keys_reach_python_as_pyyaml_types_them(home):
    dag = """
        typed_UNIQUE:
          tasks:
            show:
              operator: python
              python_callable: builtins.repr
              op_args:
                - - !!binary |
                    AP9o
                    aQ==
                  - !!python/tuple [1, "{{ task.task_id }}"]
                  - [0x1F, -0b11, 0, -.inf, .NaN, 0xyz, 007, 10:30]
                  - {404: "{{ task.task_id }}", "500": b, 1.5: c, true: d, null: e, 2025-01-02: {7: f}}
                  - {on: id, no: 1, 007: 2}
                  - [!!float 1, 2025-01-02 03:00:00, 2025-1-2]
            each:
              decorator: airflow.sdk.task
              python_callable: typed.show
              expand: {a: {200: 2025-01-02}}
    """
    home.deploy({"dags/typed.yaml": dag, "dags/typed.py": "def show(a):\n    return repr(a)"})
    run = home.api.trigger(home.id("typed")).wait()
    assert run.xcom("each", map_index=0) == repr((200, date(2025, 1, 2)))
    assert run.xcom("show") == repr(
        [
            b"\x00\xffhi",
            (1, "show"),
            [31, -3, 0, -math.inf, math.nan, "0xyz", "007", "10:30"],
            {404: "show", "500": "b", 1.5: "c", True: "d", None: "e", date(2025, 1, 2): {7: "f"}},
            {"on": "id", "no": 1, "007": 2},
            [1.0, datetime(2025, 1, 2, 3), "2025-1-2"],
        ]
    )


def test_a_task_that_python_renders_has_outputs_and_callback_urls(home):
    dag = """
        rendered_UNIQUE:
          tasks:
            one: {operator: bash, bash_command: echo hello}
            each-one: {operator: bash, expand: {bash_command: [echo a]}}
            wide:
              operator: bash
              dependencies: [one, each-one]
              bash_command: echo "{{ outputs.one | center(7) }}{{ outputs['each-one'] }}"
            early: {operator: bash, bash_command: "echo {{ 'a' | center(3) }} {{ outputs.one }}"}
            url: {operator: bash, bash_command: "echo {{ callback_url('end') | wordwrap(999) }}"}
            end: {operator: callback, dependencies: [early]}
            native_url: {operator: bash, bash_command: "echo {{ callback_url('end') }}"}
            function:
              operator: python
              python_callable: os.path.basename
              op_args: ["a/{{ outputs.one }}"]
              dependencies: [one]
    """
    home.deploy({"dags/rendered.yaml": dag})
    run = home.api.trigger(home.id("rendered")).wait("failed")
    assert (run.xcom("wide"), run.xcom("function")) == (" hello ['a']", "hello")
    assert "add it to this task's dependencies" in run.log("early")
    assert run.xcom("url") == run.xcom("native_url")
    assert run.xcom("url").rpartition("/signals/")[2] not in run.log("url")


VALUES = """
    from datetime import date, datetime, timezone
    from decimal import Decimal

    from airflow.sdk import Variable

    def rows():
        return [{"day": date(2025, 1, 2), "at": datetime(2025, 1, 2, 3, tzinfo=timezone.utc), "pair": ("a", 1)}]

    def prices():
        return [{"id": 7, "amount": Decimal("0")}]

    def show(**arguments):
        return repr({name: arguments[name] for name in sorted(arguments) if len(name) == 1})

    def gather(values):
        return list(values)

    def note(context):
        Variable.set(context["dag"].dag_id, context["ti"].map_index)
"""


def test_python_sees_a_mapped_native_task_as_mapped(home, web):
    web.replies["/a"] = [(200, {"$type": "Order", "value": 1})]
    dag = f"""
        mixed_UNIQUE:
          tasks:
            items: {{operator: bash, bash_command: "echo {{{{ item }}}}", expand: {{item: [a, b]}}}}
            calls: {{operator: http, expand: {{url: ["{web.url}/a"]}}, on_success_callback: values.note}}
            sets: {{operator: http, expand_kwargs: [{{url: "{web.url}/a"}}]}}
            of_items: {{decorator: airflow.sdk.task, python_callable: values.gather, values: +items}}
            of_calls: {{decorator: airflow.sdk.task, python_callable: values.gather, values: +calls}}
            of_sets: {{decorator: airflow.sdk.task, python_callable: values.gather, values: +sets}}
            native: {{operator: branch, dependencies: [calls], if: "outputs.calls[0].value == 1", then: of_sets}}
    """
    home.deploy({"dags/mixed.yaml": dag, "dags/values.py": VALUES})
    run = home.api.trigger(home.id("mixed")).wait()
    assert run.xcom("of_items") == ["a", "b"]
    assert run.xcom("of_calls") == run.xcom("of_sets")
    assert "Order" in json.dumps(run.xcom("of_calls"))
    [noted] = until(lambda: home.api.get("variables", variable_key_pattern=home.id("mixed"))["variables"])
    assert noted["value"] == "0"


def test_pythons_values_leave_as_plain_json_or_not_at_all(home, web):
    web.replies |= {f"/{name}": [(200, "ok")] for name in ("rows", "prices", "field", "truth")}
    dag = f"""
        values_UNIQUE:
          tasks:
            rows: {{operator: python, python_callable: values.rows}}
            prices: {{operator: python, python_callable: values.prices}}
            send_rows: {{operator: http, url: "{web.url}/rows", expand: {{json: rows.output}}}}
            send_prices: {{operator: http, url: "{web.url}/prices", expand: {{json: prices.output}}}}
            field:
              {{operator: http, url: "{web.url}/field", dependencies: [prices], json: "{{{{ outputs.prices[0].id }}}}"}}
            truth:
              operator: http
              url: "{web.url}/truth"
              dependencies: [prices]
              json: "{{{{ outputs.prices | selectattr('amount') | list | length }}}}"
    """
    home.deploy({"dags/values.yaml": dag, "dags/values.py": VALUES})
    run = home.api.trigger(home.id("values")).wait("failed")
    sent = {each.path: json.loads(each.body) for each in web.requests}
    assert sent == {"/rows": {"day": "2025-01-02", "at": "2025-01-02 03:00:00+00:00", "pair": ["a", 1]}, "/field": 7}
    assert "of the type decimal" in run.log("truth")
    assert "decimal" in run.log("send_prices", map_index=0)


def test_a_variable_takes_its_type_unless_it_is_in_quotes(project):
    arguments = "{a: $OFF, b: $SIZE, c: $LIST, d: '$SIZE', e: $CODE, f: $ABSENT, g: $WORDS}"
    dag = f"a: {{tasks: {{b: {{operator: python, python_callable: values.show, op_kwargs: {arguments}}}}}}}"
    project.write({"dags/a.yaml": dag, "dags/values.py": VALUES})
    env = {"OFF": "false", "SIZE": "3", "LIST": "[1, 2]", "CODE": "007", "WORDS": "a: b"}
    [task] = project.json("dags", "test", "a", env=env)["tasks"]
    wanted = {"a": False, "b": 3, "c": [1, 2], "d": "3", "e": "007", "f": "$ABSENT", "g": "a: b"}
    assert task["return_value"] == repr(wanted)


def test_a_variable_can_be_a_key(project):
    tasks = {
        "python": {"operator": "python", "python_callable": "values.show", "op_kwargs": {"$KEY": {"$set": 1}}},
        "native": {"operator": "bash", "bash_command": "echo $a", "env": {"${KEY}": "b"}},
    }
    project.write({"dags/a.yaml": json.dumps({"a": {"tasks": tasks}}), "dags/values.py": VALUES})
    ended = project.json("dags", "test", "a", env={"KEY": "a"})
    results = {task["task_id"]: task["return_value"] for task in ended["tasks"]}
    assert results == {"python": repr({"a": {"$set": 1}}), "native": "b"}


@pytest.mark.parametrize("value", ["a{#b#}c", "a{{b}}", "{%a{"])
def test_a_variables_value_is_never_a_template(project, value):
    forms = {"a": "$WORD", "b": "{{ 1 }}$WORD{{ 2 }}", "c": "{{ '$WORD' }}"}
    tasks = {
        "python": {"operator": "python", "python_callable": "values.show", "op_kwargs": forms},
        "native": {"operator": "bash", "bash_command": 'echo "$a $b $c"', "env": forms},
        "quoted": {"operator": "airflow.operators.bash.BashOperator", "bash_command": "echo '$WORD'"},
    }
    project.write({"dags/a.yaml": json.dumps({"a": {"tasks": tasks}}), "dags/values.py": VALUES})
    ended = project.json("dags", "test", "a", env={"WORD": value})
    wanted = {"a": value, "b": f"1{value}2", "c": value}
    results = {task["task_id"]: task["return_value"] for task in ended["tasks"]}
    assert results == {"python": repr(wanted), "native": " ".join(wanted.values()), "quoted": value}


@pytest.mark.parametrize(
    ("arguments", "files", "words"),
    [
        ("suffix=['.dag']", {"b.dag": ""}, "Rename"),
        ("suffix=['.dag.yml']", {}, "whatever `suffix` says"),
        ("config_filepath='dags/own/a.yml'", {".airflowignore": "own"}, "Take"),
        ("defaults_config_path='dags/conf'", {"conf/defaults.yml": "catchup: false"}, "only in or above"),
        ("config_filepath='dags/own/a.yml', defaults_config_path='dags/own'", {"own/defaults.yml": "tags: [a]"}, None),
        ("suffix=['.yml']", {}, None),
    ],
)
def test_a_loader_that_would_have_given_other_dags_is_an_error(project, arguments, files, words):
    loader = f"from dagfactory import load_yaml_dags  # airflow dag\nload_yaml_dags(globals(), {arguments})"
    files = {"load.py": loader, "own/a.yml": "a:\n  tasks: {b: {operator: empty}}", **files}
    project.write({f"dags/{name}": text for name, text in files.items()})
    problems = project.json("check", status=1 if words else 0)["problems"]
    assert [words in problem["message"] for problem in problems] == ([True] if words else [])
