"""What `leeward check` says of YAML files that load."""


def test_check_warns_of_what_loads_but_cannot_be_meant(project):
    typo = "a:\n  tasks:\n    one: {operator: empty}\n    two: {operator: bash, bash_command: '{{ outputs.oen }}'}"
    project.write({"dags/typo.yaml": typo, "dags/flat.yaml": "schedule: 1h\ntasks: {one: {operator: empty}}"})
    flat, typo = project.json("check")["problems"]
    assert (flat["file"], flat["line"], flat["severity"]) == ("dags/flat.yaml", 2, "warning")
    assert (typo["file"], typo["line"], typo["severity"]) == ("dags/typo.yaml", 4, "warning")
    assert "under a DAG's id" in flat["message"] and "did you mean 'one'?" in typo["message"]

    project.write({"dags/factory.py": "# An Airflow DAG may be made from flat.yaml."})
    assert project.json("check")["problems"] == [typo]
