{{- $database := include "temporal.database" . | fromYaml }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "temporal.metadata" (list . "schema") | nindent 2 }}
  annotations: {{- include "common.preparation" -10 | nindent 4 }}
data:
  schema.sh: {{ .Files.Get "files/schema.sh" | toJson }}
  cluster.yaml: | {{- include "temporal.spec" . | nindent 4 }}
  dynamic-config.yaml: | {{- include "temporal.dynamicConfig" . | trim | nindent 4 }}
  {{- with .Values.database.ca }}
  database-ca.crt: {{ toJson . }}
  {{- end }}
---
# A hook, so that a refused change or a failed migration leaves the running servers as they are.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "temporal.metadata" (list . "schema") | nindent 2 }}
  annotations: {{- include "common.preparation" 0 | nindent 4 }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ int .Values.schemaDeadlineSeconds }}
  template:
    metadata: {{- include "temporal.podMetadata" (list . "schema") | nindent 6 }}
    spec:
      {{- include "temporal.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      initContainers:
        - name: preflight
          {{- include "temporal.toolkit" . | nindent 10 }}
          command: [temporal-ops, job, preflight, -f, /etc/temporal-ops/config/cluster.yaml]
          args: [/etc/temporal-ops/config/dynamic-config.yaml, /etc/temporal-ops/deployed/config.yaml]
          env:
            - name: TEMPORAL_OPS_DATABASE_PASSWORD
              valueFrom: {{- include "temporal.databasePassword" . | nindent 16 }}
          volumeMounts:
            - {name: config, mountPath: /etc/temporal-ops/config}
            - {name: deployed, mountPath: /etc/temporal-ops/deployed}
        - name: schema
          {{- include "common.container" (list . (include "temporal.adminToolsImage" .)) | nindent 10 }}
          command: [sh, /etc/temporal-ops/config/schema.sh]
          env:
            {{- $host := ternary (printf "[%s]" $database.host) $database.host (contains ":" $database.host) }}
            {{- $variables := dict "SQL_HOST" $host "SQL_PORT" (int $database.port) "SQL_USER" $database.user }}
            {{- $_ := set $variables "MAIN_DATABASE" $database.databases.main }}
            {{- $_ = set $variables "VISIBILITY_DATABASE" $database.databases.visibility }}
            {{- $_ = set $variables "SQL_TLS" (ne $database.tls "disable") }}
            {{- $_ = set $variables "SQL_TLS_DISABLE_HOST_VERIFICATION" (ne $database.tls "verify-full") }}
            {{- with $database.caFile }}{{ $_ = set $variables "SQL_TLS_CA_FILE" . }}{{ end }}
            {{- range $name, $value := $variables }}
            - {name: {{ $name }}, value: {{ include "common.literal" $value }}}
            {{- end }}
            - name: SQL_PASSWORD
              valueFrom: {{- include "temporal.databasePassword" . | nindent 16 }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/temporal-ops/config}
      containers:
        - name: indexes
          {{- include "temporal.toolkit" . | nindent 10 }}
          command: [temporal-ops, job, indexes, -f, /etc/temporal-ops/config/cluster.yaml]
          env:
            - name: TEMPORAL_OPS_DATABASE_PASSWORD
              valueFrom: {{- include "temporal.databasePassword" . | nindent 16 }}
          volumeMounts:
            - {name: config, mountPath: /etc/temporal-ops/config}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}-schema}}
        # What the servers have now, if there are any.
        - {name: deployed, configMap: {name: {{ .Release.Name }}-dynamic-config, optional: true}}
