version: "3"

tasks:
  test:backups:
    desc: Test backups, verification and restores, with the slow faults
    cmds:
      - pytest tests/backups {{.CLI_ARGS}}

  bench:restore:
    desc: "Time a restore against pg_dump and pg_restore: task bench:restore -- --megabytes 100 2200"
    cmds:
      - python -m tests.benchmarks.restore {{.CLI_ARGS}}
