{{- if .Values.namespaces }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "temporal.metadata" (list . "namespaces") | nindent 2 }}
data:
  cluster.yaml: | {{- include "temporal.spec" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "temporal.metadata" (list . "namespaces") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  activeDeadlineSeconds: 1800
  template:
    metadata: {{- include "temporal.podMetadata" (list . "namespaces") | nindent 6 }}
    spec:
      {{- include "temporal.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - name: namespaces
          {{- include "temporal.toolkit" . | nindent 10 }}
          command: [temporal-ops, job, namespaces, -f, /etc/temporal-ops/spec/cluster.yaml]
          env:
            {{- include "temporal.clientEnv" . | nindent 12 }}
            {{- include "temporal.databaseEnv" (list . false) | nindent 12 }}
          volumeMounts:
            {{- include "temporal.clientMounts" . | nindent 12 }}
            - {name: spec, mountPath: /etc/temporal-ops/spec}
      volumes:
        {{- include "temporal.clientVolumes" . | nindent 8 }}
        - {name: spec, configMap: {name: {{ .Release.Name }}-namespaces}}
{{- end }}
