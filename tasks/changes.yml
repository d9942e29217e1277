version: "3"

tasks:
  releases:
    desc: "Read Temporal releases into the release data: task releases -- 1.32.5"
    cmds:
      - python -m temporal_ops.generate.release_data {{.CLI_ARGS}}

  test:changes:
    desc: Test checks, plans, risky changes and adoption, with the slow cases
    cmds:
      - pytest tests/changes {{.CLI_ARGS}}

  bench:changes:
    desc: Time check, plan and apply at 500 and 2,000 queues
    cmds:
      - python -m tests.benchmarks.many_queues
