"""What a DAG file builds."""
