{{- if .Values.monitoring.exporter }}
{{- $this := list . "exporter" }}
{{- $port := int (include "temporal.ports" . | fromYaml).metrics }}
{{- $database := include "temporal.database" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "temporal.metadata" $this | nindent 2 }}
spec:
  # A second one would report every backlog twice.
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {{- include "temporal.selector" $this | nindent 6 }}
  template:
    metadata: {{- include "temporal.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "temporal.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: exporter
          {{- include "temporal.toolkit" . | nindent 10 }}
          command: [temporal-ops, exporter, --listen, "0.0.0.0:{{ $port }}"]
          env:
            {{- include "temporal.clientEnv" . | nindent 12 }}
            {{- $login := dict "HOST" $database.host "PORT" (int $database.port) "USER" $database.user "TLS" $database.tls "CA_FILE" $database.caFile }}
            {{- range $name, $value := merge $login (dict "MAIN" $database.databases.main "VISIBILITY" $database.databases.visibility) }}
            {{- if $value }}
            - {name: TEMPORAL_OPS_DATABASE_{{ $name }}, value: {{ include "common.literal" $value }}}
            {{- end }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $port }}}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts: {{- include "temporal.clientMounts" . | nindent 12 }}
      volumes: {{- include "temporal.clientVolumes" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "temporal.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "temporal.selector" $this | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $port }}, targetPort: metrics}
{{- end }}
