version: "3"

tasks:
  test:smoke:
    desc: Test smoke and replay, also on every tested server version
    cmd: pytest tests/smoke {{.CLI_ARGS}}

  smoke:false-alarms:
    desc: Count false alarms in 100 full smoke runs, half of them with every core busy
    cmd: python -m tests.smoke.false_alarms {{.CLI_ARGS}}
