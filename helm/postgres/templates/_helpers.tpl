{{- define "postgres.selector" -}}
app.kubernetes.io/name: postgres
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "postgres.metadata" -}}
name: {{ .Release.Name }}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "postgres.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- /* The labels of the pods that hold data. */ -}}
{{- define "postgres.instances" -}}
{{- if eq .Values.mode "bundled" }}
{{- include "postgres.selector" . }}
{{- else -}}
temporal-ops/postgres: {{ quote .Release.Name }}
{{- end }}
{{- end }}

{{- /* CloudNativePG recovers only into a new Cluster. The name is also that of its folder in the backup store. */ -}}
{{- define "postgres.cluster" -}}
{{ .Release.Name }}{{ with .Values.recovery }}-{{ .suffix }}{{ end }}
{{- end }}

{{- define "postgres.major" -}}
{{ int (.Files.Get "files/defaults.yaml" | fromYaml).major }}
{{- end }}

{{- define "postgres.settings" -}}
{{- $sized := dict "max_connections" (int .Values.maxConnections | toString) "shared_buffers" (printf "%dMB" (div (include "common.mebibytes" .Values.memory) 4)) }}
{{- mergeOverwrite (.Files.Get "files/defaults.yaml" | fromYaml).settings $sized .Values.settings | toYaml }}
{{- end }}

{{- define "postgres.resources" -}}
requests: {cpu: {{ quote .Values.cpu }}, memory: {{ .Values.memory }}}
limits: {memory: {{ .Values.memory }}}
{{- end }}
