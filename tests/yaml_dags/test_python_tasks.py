"""A project written for dag-factory."""

from harness.dags import TestRun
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


def test_a_binary_value_reaches_python_as_bytes(project):
    dag = """
        example:
          tasks:
            show:
              operator: python
              python_callable: builtins.repr
              op_args:
                - !!binary |
                  AP9o
                  aQ==
    """
    assert TestRun(project.write({"dags/a.yaml": dag})).values == {"show": repr(b"\x00\xffhi")}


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
            url: {operator: bash, bash_command: "echo {{ callback_url('one') | wordwrap(999) }}"}
            native_url: {operator: bash, bash_command: "echo {{ callback_url('one') }}"}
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
