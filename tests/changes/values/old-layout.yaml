# The layout of the official chart before its 1.0.
server:
  image: {repository: temporalio/server, tag: 1.29.1}
  replicaCount: 3
  resources:
    requests: {cpu: 1, memory: 2Gi}
    limits: {memory: 3Gi}
  nodeSelector: {pool: workflows}
  history:
    replicaCount: 5
  config:
    logLevel: "debug,info"
    numHistoryShards: 2048
    persistence:
      default:
        driver: sql
        sql:
          driver: postgres12
          host: db.example.com
          port: 6432
          database: flows
          user: flows
          password: in-the-clear
          maxConns: 25
          maxConnLifetime: 1h
          tls: {enabled: true, enableHostVerification: true, caFile: /certs/ca.pem}
      visibility:
        driver: sql
        sql:
          driver: postgres12
          host: db.example.com
          port: 6432
          database: flows_visibility
          user: flows
          password: in-the-clear
          maxConns: 8
          tls: {enabled: true, enableHostVerification: true}
    namespaces:
      create: true
      namespace:
        - {name: orders, retention: 30d}
        - {name: fruit, retention: banana}
  dynamicConfig:
    frontend.rps: [{value: 4800.0}]
    frontend.rsp: [{value: 1}]
    limit.blobSize.error: {value: 4194304}
    matching.numTaskqueueReadPartitions:
      - {value: 8, constraints: {namespace: orders, taskQueueName: mail}}
      - {value: 2, constraints: {taskQueue: mail}}
    history.defaultActivityRetryPolicy:
      - value: {MaximumAttempts: 7, InitialIntervalInSeconds: 2}
cassandra: {enabled: false}
elasticsearch: {enabled: false}
grafana: {enabled: true, adminPassword: also-in-the-clear}
