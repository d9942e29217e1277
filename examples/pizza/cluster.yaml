name: pizza
target:
  local: {port: 7333, monitoring: false}
namespaces:
  - name: orders
    retention: 1d
    queues:
      - name: make-pizza
        rateLimit: 1      # one chef, one pizza a second
        fairness: true    # customers take turns
