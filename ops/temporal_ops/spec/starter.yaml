# One Temporal cluster. Only `name` is required.
# `temporal-ops plan` shows what would change, and `temporal-ops apply` does it.
name: $name

target:
  local:
    port: $port              # the cluster's other ports lie within the next 49
  # Or, in place of `local`:
  # kubernetes: {context: my-context, namespace: temporal, images: {toolkit: registry.example.com/temporal-ops:0.1.0}}
  # hosts: {inventory: inventory.yml}

cluster:
  version: "$version"
  shards: 512               # fixed for the life of the cluster

namespaces:
  - name: default
    retention: 7d           # how long closed workflows are kept
    # searchAttributes: {CustomerId: Keyword}
    # queues:
    #   - name: make-pizza
    #     partitions: 1
    #     fairness: true        # share dispatch among fairness keys
    #     rateLimit: 1          # activity dispatches a second
    #     perKeyRateLimit: 0.5  # for each fairness key
    #     weights: {vip: 3}

# Temporal's own format, for everything else:
# dynamicConfig:
#   frontend.namespaceRPS.visibility: [{value: 50}]

# PostgreSQL is bundled unless you name your own:
# database:
#   external: {host: db.example.com, user: temporal, password: {env: TEMPORAL_DATABASE_PASSWORD}}

# Kubernetes and hosts need backups, or `backup: none`. For a local cluster, a folder will do as the destination.
# backup: {destination: s3://my-bucket/$name, schedule: "0 2 * * *", keep: 30d}
