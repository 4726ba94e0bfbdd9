# yaml-language-server: $schema=../../../docs/dag.schema.json
disk_report:
  description: Measures some folders each morning, and warns if they have grown too large
  schedule: "0 6 * * *"
  timezone: Europe/Lisbon
  start_date: 2025-01-01
  params:
    limit_kb: 500000
  default_args:
    retries: 1
    retry_delay: 5m
  tasks:
    measure:
      operator: bash
      expand:
        item: [dags, include]
      cwd: .
      # A value goes to the shell in a variable, so that it cannot be read as a command.
      env: {FOLDER: "{{ item }}"}
      append_env: true
      bash_command: du -sk "$FOLDER" | cut -f1
      execution_timeout: 10m

    too_large:
      operator: branch
      dependencies: [measure]
      if: outputs.measure | map('int') | sum > params.limit_kb
      then: warn
      else: all_well

    warn:
      operator: bash
      bash_command: echo "Over {{ params.limit_kb | int }} KB on {{ dag_run.run_after | ds }}"

    all_well:
      operator: empty
