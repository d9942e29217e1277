apiVersion: v2
name: postgres
description: PostgreSQL for the temporal chart, as one bundled instance or a CloudNativePG cluster.
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
annotations:
  # By this, `temporal-ops` tells its own releases from others of the same name.
  temporal-ops/chart: postgres
