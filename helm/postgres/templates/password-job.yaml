{{- $name := print .Release.Name "-password" }}
{{- $rules := list
  (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list .Release.Name) "verbs" (list "get"))
  (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "create"))
  (dict "apiGroups" (list "") "resources" (list "persistentvolumeclaims") "verbs" (list "list"))
}}
{{ include "common.account" (dict "name" $name "namespace" .Release.Namespace "rules" $rules "annotations" (include "common.preparation" -10 | fromYaml)) }}
---
# The Secret belongs to no release, so it outlives `helm uninstall` as the data does.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  annotations: {{- include "common.preparation" 0 | nindent 4 }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 600
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/instance" .Release.Name "temporal-ops/hook" "true") .Values.pods.labels | toJson }}
      annotations: {{ toJson .Values.pods.annotations }}
    spec:
      {{- include "common.placement" (list . 1000) | nindent 6 }}
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      containers:
        - name: password
          {{- include "common.toolkit" . | nindent 10 }}
          command: [temporal-ops, job, password, {{ quote .Release.Namespace }}, {{ quote .Release.Name }}, {{ .Values.mode }}]
          resources:
            requests: {cpu: 10m, memory: 256Mi}
            limits: {memory: 512Mi}
