# Scales the Deployment `pizza-worker` from the exporter's figures. Needs KEDA, and a Prometheus that scrapes the exporter.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: pizza-worker
spec:
  scaleTargetRef:
    name: pizza-worker
  # A queue that has never been used has no figure, so one worker must be there from the start.
  minReplicaCount: 1
  maxReplicaCount: 20
  # While the figure is unknown, keep enough workers for a normal day.
  fallback:
    failureThreshold: 3
    replicas: 3
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring:9090
        # Running activities count too: on the backlog alone, workers would be removed as soon as they had emptied it.
        # Under a rate limit more workers do not help, so keep maxReplicaCount near what the limit can use.
        query: |
          sum(max by (priority) (temporal_ops_queue_backlog_tasks{temporal_namespace="orders", task_queue="make-pizza", task_type="activity"}))
          + (max(temporal_ops_queue_running_tasks{temporal_namespace="orders", task_queue="make-pizza", task_type="activity"}) or vector(0))
        # One worker's activity slots.
        threshold: "100"
        # An absent figure means unknown. By default KEDA would read it as 0 and scale down.
        ignoreNullValues: "false"
