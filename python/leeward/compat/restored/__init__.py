"""Classes that Airflow or its providers have dropped, rebuilt on those that replaced them."""
