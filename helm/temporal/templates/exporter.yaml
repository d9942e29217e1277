{{- if .Values.monitoring.exporter }}
{{- $this := list . "exporter" }}
{{- $port := int (include "temporal.ports" . | fromYaml).metrics }}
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
      serviceAccountName: {{ .Release.Name }}-server
      containers:
        - name: exporter
          {{- include "temporal.toolkit" . | nindent 10 }}
          command: [temporal-ops, exporter, --listen, "0.0.0.0:{{ $port }}"]
          env:
            {{- include "temporal.clientEnv" . | nindent 12 }}
            {{- include "temporal.databaseEnv" (list . false) | nindent 12 }}
            {{- with .Values.backup }}{{ include "common.backupEnv" . | nindent 12 }}{{ end }}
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
