"""Layouts, settings and Python environments."""

import io
import subprocess
import sys
import zipfile

import pytest

from harness.dags import TestRun, returning
from harness.waiting import until_equal


def wheel(name, version):
    """`{path: content}` of a package whose module and whose command both give its version."""
    info, archive = f"{name}-{version}.dist-info", io.BytesIO()
    files = {
        f"{name}.py": f"VERSION = '{version}'\ndef main(): print(VERSION)",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Dist: apache-airflow\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(archive, "w") as opened:
        for path, text in files.items():
            opened.writestr(zipfile.ZipInfo(path), text)
    return {f"wheels/{name}-{version}-py3-none-any.whl": archive.getvalue()}


@pytest.fixture
def own_cache(project, tmp_path):
    """For environments that no later test could use."""
    project.env["LEEWARD_CACHE"] = tmp_path / "cache"
    return project.write(
        wheel("gadget", "1.0") | wheel("gadget", "2.0") | {"dags/a.py": returning("gadget.VERSION", "import gadget")}
    )


def test_a_layout_of_ones_own(project):
    top = "import beside, rooted, plugged, sourced, pathed, email.message"
    facts = "[os.getcwd(), os.environ['AIRFLOW_HOME'], __file__]"
    modules = ["flows/beside", "rooted", "extras/plugged", "src/sourced", "lib/pathed", "flows/email"]
    settings = 'dags_folder = "flows"\nplugins_folder = "extras"\nimport_roots = ["src"]'
    project.write(
        {f"{name}.py": "" for name in modules} | {"flows/a.py": returning(facts, top), "leeward.toml": settings}
    )
    root = str(project.root)
    assert TestRun(project, env={"PYTHONPATH": "lib"}).values["only"] == [root, root, f"{root}/flows/a.py"]
    assert not list(project.root.rglob("__pycache__"))


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_files_as_windows_saves_them(project, start):
    facts = "[os.environ['A'], os.environ['B'], conf.get('team', 'name'), conf.get('team', 'size'), helper.WORD]"
    files = {
        ".env": "A=from the file\nB=overridden\n",
        "airflow.cfg": "[core]\ndags_folder = /opt/nowhere/dags\n[team]\nname = café\nsize = 1\n",
        "leeward.toml": "airflow = 3\n",
        "dags/helper.py": 'WORD = """é\n"""\n',
        "dags/a.py": returning(facts, "import helper\nfrom airflow.configuration import conf"),
    }
    project.write({name: (start + text.replace("\n", "\r\n")).encode() for name, text in files.items()})
    run = TestRun(project, env={"B": "from outside", "AIRFLOW__TEAM__SIZE": "2"})
    assert run.values["only"] == ["from the file", "from outside", "café", "2", "é\n"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("leeward.toml", "\ndag_folder = 'x'", "line 2"),
        ("leeward.toml", "airflow = 4", "must be 2 or 3"),
        ("leeward.toml", "dags_folder = 'x'", "not a folder"),
        (".env", "A=1\nB='open", "line 2"),
        ("airflow.cfg", "[core]\nparallelism = many", "[core] parallelism"),
    ],
)
def test_bad_settings_are_named(project, name, text, message):
    done = project.write({name: text.encode()}).run("dags", "list", status=None, env={"LEEWARD_AIRFLOW": None})
    assert done.returncode != 0
    assert message in done.stderr


def test_mwaas_requirements_are_installed_once_and_without_airflow(own_cache):
    requirements = """
        --constraint "http://127.0.0.1:9/apache/airflow/constraints-2.10.3/constraints-3.11.txt"
        --constraint /usr/local/airflow/dags/constraints.txt
        --find-links /usr/local/airflow/wheels
        apache-airflow[statsd]==2.10.3
        gadget
    """
    facts = """[
        subprocess.check_output("gadget", text=True),
        os.environ["LEEWARD_AIRFLOW"],
        [each.name for each in importlib.metadata.distributions() if each.name.startswith("apache")],
    ]""".replace("\n", "")
    files = {"requirements.txt": requirements, "dags/constraints.txt": "gadget<2"}
    project = own_cache.write(files | {"dags/a.py": returning(facts, "import importlib.metadata")})
    project.env["LEEWARD_AIRFLOW"] = None

    starts = [project.start("dags", "list") for _ in range(3)]
    said = [process.communicate()[1] for process in starts]
    assert [process.returncode for process in starts] == [0] * 3
    assert sum("Installing" in text for text in said) == 1
    # A cached environment needs neither uv nor a Python on the PATH.
    assert TestRun(project, env={"PATH": "/nowhere"}).values["only"] == ["1.0\n", "2", []]


def test_a_yaml_task_can_run_an_installed_command(own_cache):
    yaml = "example:\n  tasks:\n    only: {operator: bash, bash_command: gadget}\n"
    own_cache.write({"dags/a.py": None, "dags/a.yaml": yaml, "requirements.txt": "wheels/gadget-1.0-py3-none-any.whl"})
    assert TestRun(own_cache).values == {"only": "1.0"}


def test_a_lock_file_decides_the_versions(own_cache):
    pyproject = """
        [project]
        name = "pipelines"
        version = "0"
        requires-python = ">=3.9"
        dependencies = ["gadget"]
        [tool.uv]
        find-links = ["wheels"]
        exclude-dependencies = ["apache-airflow"]
    """
    project = own_cache.write({"pyproject.toml": pyproject})
    assert TestRun(project).values == {"only": "2.0"}
    subprocess.run(
        ["uv", "lock", "--quiet", "--resolution=lowest", "--python", sys.executable], cwd=project.root, check=True
    )
    assert TestRun(project).values == {"only": "1.0"}


def test_a_server_follows_its_requirements_and_survives_a_mistake_in_them(own_cache, local_home):
    def version():
        return local_home.api.trigger("example").wait().xcom("only")

    local_home.deploy({"requirements.txt": "./wheels/gadget-1.0-py3-none-any.whl"})
    assert version() == "1.0"
    local_home.project.write({"requirements.txt": "./wheels/missing-1.0-py3-none-any.whl"})
    until_equal(lambda: "keep the packages" in local_home.server.log, True)
    assert version() == "1.0"
    local_home.project.write({"requirements.txt": "./wheels/gadget-2.0-py3-none-any.whl"})
    until_equal(version, "2.0")


def test_requirements_that_cannot_be_installed_are_an_import_error(own_cache):
    own_cache.write({"requirements.txt": "--no-index\n--find-links wheels\ngadget==3"})
    [error] = own_cache.json("dags", "list-import-errors", status=None)
    assert "cannot install" in error["error"]


@pytest.mark.parametrize("minor", [9, 13])
def test_the_projects_own_python_is_used(project, minor):
    project.write({".python-version": f"3.{minor}.1\n", "dags/a.py": returning("sys.version_info.minor")})
    assert TestRun(project).values == {"only": minor}
