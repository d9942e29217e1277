{{- /* Boards and rules hold double braces of their own, so they are never passed to `tpl`. */ -}}
{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.dashboards }}
{{- range $path, $_ := .Files.Glob "files/boards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "temporal.metadata" (list $ (base $path | trimSuffix ".json" | print "board-")) | nindent 2 }}
    {{- $monitoring.dashboardLabels | default (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
  annotations: {{ toJson $monitoring.dashboardAnnotations }}
data:
  {{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}

{{- if $monitoring.prometheusOperator }}
{{- $jobs := dict "metrics" "temporal-server" }}
{{- if $monitoring.exporter }}{{ $_ := set $jobs "exporter" "temporal-ops-exporter" }}{{ end }}
{{- range $service, $job := $jobs }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "temporal.metadata" (list $ $service) | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "temporal.selector" (list $ $service) | nindent 6 }}
  endpoints:
    - port: metrics
      interval: 15s
      # The labels by which the boards and rules select.
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ $job }}}
        - {action: replace, targetLabel: temporal_cluster, replacement: {{ quote $.Release.Name }}}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "temporal.metadata" (list . "alerts") | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
