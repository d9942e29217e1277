---
namespace: temporal_ops
name: hosts
version: 0.1.0
description: Temporal on PostgreSQL as systemd services, on one Debian or Ubuntu host or on many.
readme: README.md
authors:
  - temporal-ops
tags: [temporal, database, infrastructure, linux]
dependencies: {}
