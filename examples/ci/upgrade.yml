# Copy to .github/workflows/ in the repository that holds cluster.yaml. A pull request that changes the spec is
# rehearsed; once merged, the upgrade runs between two halves of a proof that work in flight survives it.
#
# It expects requirements.txt to install temporal-ops and your application, histories saved by
# `temporal-ops replay --save histories`, and a runner labelled `temporal` that can reach the cluster.
name: Upgrade Temporal

on:
  pull_request:
    paths: [cluster.yaml]
  push:
    branches: [main]
    paths: [cluster.yaml]

permissions:
  contents: read

concurrency: temporal-${{ github.ref }}

env:
  WORKFLOWS: shop.workflows # the module that defines your workflows
  FLIGHT: ci-${{ github.run_id }}

jobs:
  rehearse:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.13"}
      - run: pip install -r requirements.txt
      - run: temporal-ops check
      - run: temporal-ops replay "$WORKFLOWS" --from histories --junit reports/replay.xml
      - name: Rehearse from the version on the base branch
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git fetch --depth 1 origin "$BASE"
          running=$(git show "$BASE:cluster.yaml" | yq .cluster.version)
          if [ "$running" != "$(yq .cluster.version cluster.yaml)" ]; then
            temporal-ops upgrade --rehearse --from "$running" --junit reports/rehearsal.xml
          fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: rehearsal, path: reports}

  upgrade:
    if: github.event_name == 'push'
    runs-on: [self-hosted, temporal]
    environment: production
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.13"}
      - run: pip install -r requirements.txt
      - run: temporal-ops smoke --begin --name "$FLIGHT"
      - run: temporal-ops apply --yes

  prove:
    needs: upgrade
    # Also after a failed upgrade: the work in flight must have survived that too.
    if: ${{ !cancelled() && github.event_name == 'push' }}
    runs-on: [self-hosted, temporal]
    environment: production
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.13"}
      - run: pip install -r requirements.txt
      - run: temporal-ops smoke --finish --name "$FLIGHT" --junit reports/in-flight.xml
      - run: temporal-ops smoke --junit reports/smoke.xml
      - run: temporal-ops replay "$WORKFLOWS" --junit reports/replay.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: proof, path: reports}
