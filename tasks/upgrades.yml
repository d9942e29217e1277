version: "3"

tasks:
  test:upgrades:
    desc: Test upgrades, with every failure, a kill at every step and the rehearsals
    cmd: pytest tests/upgrades {{.CLI_ARGS}}

  bench:roll:
    desc: Measure the stalls and errors of a rolling restart, beside the server's default settings
    cmd: python -m tests.benchmarks.roll_stall {{.CLI_ARGS}}

  bench:rehearsal:
    desc: Compare a rehearsal's lock time with the real upgrade's, on a million visibility rows
    cmd: python -m tests.benchmarks.rehearsal_locks {{.CLI_ARGS}}
