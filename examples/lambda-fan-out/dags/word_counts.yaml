# yaml-language-server: $schema=../../../docs/dag.schema.json
word_counts:
  description: Splits a text, counts each line's words in a Lambda of its own, and adds them up
  params:
    function: word-counts
    text: |-
      The wind has gone round to the north
      and the "Marigold" won't sail
      until morning
  default_args:
    retries: 2
    retry_delay: 10s
    function_name: "{{ params.function }}"
  tasks:
    split:
      operator: lambda
      payload: {step: split, text: "{{ params.text }}"}

    count:
      operator: lambda
      expand: {item: split.output}
      payload: {step: count, line: "{{ item }}"}

    total:
      operator: lambda
      dependencies: [count]
      payload: {step: total, counts: "{{ outputs.count }}"}
