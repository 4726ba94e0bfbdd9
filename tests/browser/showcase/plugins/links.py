from airflow.plugins_manager import AirflowPlugin


class Links(AirflowPlugin):
    name = "links"
    appbuilder_menu_items = [{"name": "Runbook", "href": "https://example.com/runbook"}]
