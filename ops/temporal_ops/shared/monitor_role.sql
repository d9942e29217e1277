-- Lets the role temporal_monitor read what the exporter needs, and no workflow history. Safe to repeat.
-- Run it in the main database as the tables' owner, once the schema exists. A superuser makes the role first:
--   CREATE ROLE temporal_monitor LOGIN PASSWORD '...' IN ROLE pg_monitor;
GRANT SELECT ON
  namespaces, shards, cluster_membership,
  task_queues, task_queues_v2, task_queue_user_data, tasks, tasks_v2,
  current_executions, executions, activity_info_maps, chasm_node_maps
TO temporal_monitor;
