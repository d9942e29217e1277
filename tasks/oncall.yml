version: "3"

tasks:
  test:oncall:
    desc: Test the exporter, doctor, boards and alerts, also against older servers
    cmds:
      - pytest tests/oncall {{.CLI_ARGS}}

  test:prometheus3:
    desc: Build Prometheus 3, then run the boards' queries and the alerts, with their real waits, against it
    env: {TEST_PROMETHEUS: "3"}
    cmds:
      - pytest tests/oncall/test_alerts.py tests/oncall/test_paging.py {{.CLI_ARGS}}

  test:grafana:
    desc: Push the boards to a real Grafana (needs Docker)
    cmds:
      - GRAFANA_IMAGE="${GRAFANA_IMAGE:-grafana/grafana:latest}" pytest tests/oncall/test_real_grafana.py {{.CLI_ARGS}}

  bench:exporter:
    desc: Compare the exporter's sweep with describing each queue, and measure it up to a million tasks
    cmds:
      - python -m tests.benchmarks.exporter {{.CLI_ARGS}}
