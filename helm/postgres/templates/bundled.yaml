{{- if eq .Values.mode "bundled" }}
{{- if ne (int .Values.instances) 3 }}{{ fail "the bundled database is one instance; `instances` needs `mode: cloudnativepg`" }}{{ end }}
{{- $fixed := dict "listen_addresses" "*" "hba_file" "/etc/postgres/pg_hba.conf" "unix_socket_directories" "/run/postgresql" }}
{{- $settings := include "postgres.settings" . | fromYaml | merge $fixed }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "postgres.metadata" . | nindent 2 }}
data:
  start.sh: {{ .Files.Get "files/start.sh" | toJson }}
  postgresql.conf: |
    {{- range $name, $value := $settings }}
    {{ $name }} = '{{ $value | replace "\\" "\\\\" | replace "'" "''" | replace "\n" "\\n" }}'
    {{- end }}
  # The superuser has no password, and is reached only from inside the pod.
  pg_hba.conf: |
    local all postgres trust
    local replication postgres trust
    host all all all scram-sha-256
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "postgres.metadata" . | nindent 2 }}
spec:
  serviceName: {{ .Release.Name }}
  replicas: 1
  # With ordered pods, one that never became ready would block the change that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "postgres.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "postgres.selector" . | fromYaml) .Values.pods.labels | toJson }}
      annotations: {{ merge (dict "temporal-ops/config" (toJson $settings | sha256sum)) .Values.pods.annotations | toJson }}
    spec:
      {{- include "common.placement" (list . 999) | nindent 6 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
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
