{{- if eq .Values.mode "bundled" }}
{{- if ne (int .Values.instances) 3 }}{{ fail "the bundled database is one instance; `instances` needs `mode: cloudnativepg`" }}{{ end }}
{{- $fixed := dict "listen_addresses" "*" "unix_socket_directories" "/run/postgresql" }}
{{- if .Values.recovery }}{{ fail "`recovery` needs `mode: cloudnativepg`; restore the bundled database with `temporal-ops restore`" }}{{ end }}
{{- if .Values.backup }}{{ $fixed = merge $fixed (.Files.Get "files/defaults.yaml" | fromYaml).archiving }}{{ end }}
{{- $settings := include "postgres.settings" . | fromYaml | merge $fixed }}
{{- /* The archiver has no use for these, and a change to what it is given restarts the database. */}}
{{- $store := omit (.Values.backup | default dict) "schedule" "verifySchedule" "keep" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "postgres.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.pods.serviceAccountAnnotations }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "postgres.metadata" . | nindent 2 }}
data:
  start.sh: {{ .Files.Get "files/start.sh" | toJson }}
  postgresql.conf: |
    {{- range $name, $value := $settings }}
    {{ $name }} = '{{ $value | replace "\\" "\\\\" | replace "'" "''" | replace "\n" "\\n" }}'
    {{- end }}
  {{- with $store }}
  backup.json: {{ dict "backup" (omit . "accessKey" "secretKey") "version" "" | toJson | toJson }}
  {{- end }}
  # The socket exists only inside the pod.
  pg_hba.conf: |
    local all postgres trust
    host all all all scram-sha-256
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "postgres.metadata" . | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}
  replicas: {{ ternary 0 1 .Values.stopped }}
  # With ordered pods, one that never became ready would block the change that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "postgres.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "postgres.selector" . | fromYaml) .Values.pods.labels | toJson }}
      annotations: {{ merge (dict "temporal-ops/config" (list $settings $store | toJson | sha256sum)) .Values.pods.annotations | toJson }}
    spec:
      {{- include "common.placement" (list . 999) | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      {{- if .Values.backup }}
      initContainers:
        # A sidecar of this kind stops after PostgreSQL, and so uploads its last segment. It needs Kubernetes 1.29.
        - name: archiver
          {{- include "common.toolkit" . | nindent 10 }}
          restartPolicy: Always
          command: [temporal-ops, backup-agent, archive, --data, /var/lib/postgresql/pgdata]
          env: {{- include "common.backupEnv" .Values.backup | nindent 12 }}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: config, mountPath: /etc/temporal-ops/config}
            - {name: scratch, mountPath: /tmp}
      {{- end }}
      containers:
        - name: postgres
          {{- $image := .Values.image | default (printf "%s/library/postgres:%s" .Values.images.registry (include "postgres.major" .)) }}
          {{- include "common.container" (list . $image) | nindent 10 }}
          # The official image's stop signal asks for a fast shutdown, which does not wait for Temporal's pools.
          command: [sh, /etc/postgres/start.sh]
          env:
            - {name: PGDATA, value: /var/lib/postgresql/pgdata}
            - {name: PGHOST, value: /run/postgresql}
            - {name: PGUSER, value: postgres}
            - name: TEMPORAL_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ .Release.Name }}, key: password}}
            - name: SUPERUSER_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ .Release.Name }}, key: superuser-password}}
          ports:
            - {name: postgres, containerPort: 5432}
          resources: {{- include "postgres.resources" . | nindent 12 }}
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1]}
            periodSeconds: 3
            timeoutSeconds: 10
            failureThreshold: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: config, mountPath: /etc/postgres}
            - {name: socket, mountPath: /run/postgresql}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}}}
        - {name: socket, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
        - {name: shared-memory, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage }}}
{{- end }}
