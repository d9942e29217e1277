apiVersion: v2
name: temporal
description: Temporal on PostgreSQL, with mTLS, schema migration and namespaces.
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
annotations:
  # By this, `temporal-ops` tells its own releases from others of the same name.
  temporal-ops/chart: temporal
