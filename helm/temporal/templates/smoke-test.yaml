apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-smoke
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "temporal.podLabels" (list . "smoke") | nindent 4 }}
  annotations: {{ merge (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation") .Values.pods.annotations | toJson }}
spec:
  {{- include "temporal.pod" . | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  activeDeadlineSeconds: 900
  containers:
    - name: smoke
      {{- include "temporal.toolkit" . | nindent 6 }}
      command: [temporal-ops, smoke, --address, $(TEMPORAL_ADDRESS)]
      env: {{- include "temporal.clientEnv" . | nindent 8 }}
      volumeMounts: {{- include "temporal.clientMounts" . | nindent 8 }}
  volumes: {{- include "temporal.clientVolumes" . | nindent 4 }}
