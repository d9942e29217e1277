version: "3"

silent: true

includes:
  backups: {taskfile: tasks/backups.yml, flatten: true}
  changes: {taskfile: tasks/changes.yml, flatten: true}
  hosts: {taskfile: tasks/hosts.yml, flatten: true}
  kubernetes: {taskfile: tasks/kubernetes.yml, flatten: true}
  oncall: {taskfile: tasks/oncall.yml, flatten: true}
  smoke: {taskfile: tasks/smoke.yml, flatten: true}
  upgrades: {taskfile: tasks/upgrades.yml, flatten: true}

tasks:
  default:
    cmd: "'{{.TASK_EXE}}' --list"

  up:
    desc: Start the cluster in cluster.yaml, writing one first if there is none, and run a workflow on it
    cmds:
      - test -e cluster.yaml || temporal-ops init >/dev/null
      - temporal-ops apply
      - temporal-ops smoke --quick

  down:
    desc: Stop that cluster and keep its data
    cmd: temporal-ops down

  test:
    desc: Lint, then run every test that is not marked slow
    cmds:
      - task: lint
      - "{{if not .CLI_ARGS}}python -m tests.support.servers{{end}}"
      # Two areas at a time, since much of a test is waiting for a server.
      - pytest -m "not slow" --numprocesses 2 --dist loadgroup --no-loadscope-reorder --durations 15 {{.CLI_ARGS}}

  lint:
    desc: Check style, types and the import rules
    cmds:
      - ruff check
      - ruff format --check
      - mypy
      - lint-imports

  generate:
    desc: Rewrite every derived file
    cmd: python -m temporal_ops.generate {{.CLI_ARGS}}

  pizza:
    desc: Run the pizza shop example on a cluster of its own
    dir: examples/pizza
    cmds:
      - defer: temporal-ops down
      - temporal-ops apply
      - eval "$(temporal-ops env)" && python shop.py

  test:faults:
    desc: Kill, starve and cut off a cluster under load, and check that nothing acknowledged is lost
    cmds:
      - pytest tests/faults {{.CLI_ARGS}}
      - pytest tests/hosts/test_under_load.py {{.CLI_ARGS}}
      - pytest tests/kubernetes/test_cluster.py -k under_load {{.CLI_ARGS}}

  test:local:
    desc: Every test of the local target, on each tested server version too
    cmd: pytest tests/local {{.CLI_ARGS}}

  bench:throughput:
    desc: Our defaults and the stock baseline in turn, on each load
    cmd: python -m tests.benchmarks.throughput {{.CLI_ARGS}}

  bench:memory:
    desc: The server's peak memory once its workflow cache is full, against its limit
    cmd: python -m tests.benchmarks.memory {{.CLI_ARGS}}

  bench:commands:
    desc: Time each command through the CLI, on a small cluster and a large one
    cmd: python -m tests.benchmarks.commands {{.CLI_ARGS}}
