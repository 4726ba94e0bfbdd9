# yaml-language-server: $schema=../../../docs/dag.schema.json
release:
  description: Asks a build service for a release, waits for it to call back, and checks the result
  params:
    version: "1.0"
  default_args:
    http_conn_id: builds
  tasks:
    request:
      operator: http
      endpoint: /builds
      json:
        version: "{{ params.version }}"
        notify: "{{ callback_url('built') }}"

    built:
      operator: callback
      dependencies: [request]
      timeout: 2h

    published:
      operator: http_sensor
      dependencies: [built]
      endpoint: "/releases/{{ outputs.built.id | urlencode }}"
      check: response.json().state == 'live'
      poke_interval: 1s
      timeout: 10m
