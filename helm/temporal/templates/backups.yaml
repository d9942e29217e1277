{{- if .Values.backup }}
{{- $this := list . "backup" }}
{{- $release := include "temporal.databaseRelease" . }}
{{- $mode := ternary .Values.database.mode "external" (empty .Values.database.host) }}
{{- $bundled := eq $mode "bundled" }}
# The agent reads backup.schedule itself, and does nothing unless a backup is due. So it also makes up a missed one.
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "temporal.metadata" $this | nindent 2 }}
  annotations:
    temporal-ops/config: {{ toJson .Values.backup | sha256sum }}
spec:
  schedule: "*/5 * * * *"
  suspend: false
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 0
  jobTemplate:
    metadata:
      labels: {{- include "temporal.selector" $this | nindent 8 }}
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 86400
      template:
        metadata: {{- include "temporal.podMetadata" $this | nindent 10 }}
        spec:
          {{- include "common.placement" (list . (ternary 999 1000 $bundled)) | nindent 10 }}
          enableServiceLinks: false
          serviceAccountName: {{ .Release.Name }}-server
          restartPolicy: Never
          {{- if $bundled }}
          # It reads the database's volume, which only one node can mount.
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {app.kubernetes.io/name: postgres, app.kubernetes.io/instance: {{ $release }}}
          {{- end }}
          containers:
            - name: backup
              {{- include "temporal.toolkit" . | nindent 14 }}
              {{- if eq $mode "cloudnativepg" }}
              command: [temporal-ops, backup-agent, record, --archive, {{ .Values.database.archive | default $release | quote }}]
              {{- else }}
              command: [temporal-ops, backup-agent, create{{ if $bundled }}, --data, /var/lib/postgresql/pgdata{{ end }}]
              args: [--if-due]
              {{- end }}
              env:
                {{- include "temporal.clientEnv" . | nindent 16 }}
                {{- include "temporal.databaseEnv" (list . $bundled) | nindent 16 }}
                {{- include "common.backupEnv" .Values.backup | nindent 16 }}
              volumeMounts:
                {{- include "temporal.clientMounts" . | nindent 16 }}
                {{- if $bundled }}
                - {name: data, mountPath: /var/lib/postgresql, readOnly: true}
                {{- end }}
          volumes:
            {{- include "temporal.clientVolumes" . | nindent 12 }}
            {{- if $bundled }}
            - {name: data, persistentVolumeClaim: {claimName: data-{{ $release }}-0}}
            {{- end }}
{{- end }}
