{{- define "temporal.certificatesJob" -}}
{{- $ := first . -}}
backoffLimit: 2
activeDeadlineSeconds: 600
template:
  metadata: {{- include "temporal.podMetadata" . | nindent 4 }}
  spec:
    {{- include "temporal.pod" $ | nindent 4 }}
    serviceAccountName: {{ $.Release.Name }}-{{ last . }}
    restartPolicy: Never
    containers:
      - name: certificates
        {{- include "temporal.toolkit" $ | nindent 8 }}
        command: [temporal-ops, job, certificates, {{ quote $.Release.Namespace }}, {{ quote $.Release.Name }}]
        args: {{ include "temporal.frontendNames" $ }}
{{- end }}

{{- if and (include "temporal.mtls" .) (eq .Values.tls.source "generated") }}
{{- $secrets := list }}
{{- range list "internode-ca" "frontend-ca" "internode-tls" "frontend-tls" "client-tls" }}
{{- $secrets = append $secrets (printf "%s-%s" $.Release.Name .) }}
{{- end }}
{{- $renew := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" $secrets "verbs" (list "get" "update") }}
{{- /* RBAC cannot limit `create` by name, so only the hook's short-lived account has it. */}}
{{- $create := dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "create") }}
{{ include "common.account" (dict "name" (print .Release.Name "-certificates") "namespace" .Release.Namespace "rules" (list $renew $create) "annotations" (include "common.preparation" -10 | fromYaml)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "temporal.metadata" (list . "certificates") | nindent 2 }}
  annotations: {{- include "common.preparation" 5 | nindent 4 }}
spec: {{- include "temporal.certificatesJob" (list . "certificates") | nindent 2 }}
---
{{ include "common.account" (dict "name" (print .Release.Name "-renewal") "namespace" .Release.Namespace "rules" (list $renew)) }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "temporal.metadata" (list . "renewal") | nindent 2 }}
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec: {{- include "temporal.certificatesJob" (list . "renewal") | nindent 6 }}
{{- end }}
