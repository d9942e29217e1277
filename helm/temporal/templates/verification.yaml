{{- if and .Values.backup .Values.backup.verifySchedule }}
{{- $this := list . "verify" }}
{{- $size := .Values.verification }}
# Restores the newest backup and runs a sealed server on it, all on the pod's loopback. The pod gets the store's keys,
# but no password or certificate of the cluster, and lacks the label that the database's NetworkPolicy admits.
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "temporal.metadata" $this | nindent 2 }}
spec:
  schedule: {{ include "common.cron" (list "verifySchedule" .Values.backup.verifySchedule) | quote }}
  timeZone: Etc/UTC
  suspend: false
  concurrencyPolicy: Forbid
  # A pod keeps its volume until it is deleted. The result is in the store; a failed pod stays a day, for its log.
  successfulJobsHistoryLimit: 0
  jobTemplate:
    metadata:
      labels: {{- include "temporal.selector" $this | nindent 8 }}
    spec:
      ttlSecondsAfterFinished: 86400
      activeDeadlineSeconds: 86400
      backoffLimit: 0
      # A pod that was drained from its node has proved nothing, so another takes its place.
      podFailurePolicy:
        rules:
          - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
      template:
        metadata: {{- include "temporal.podMetadata" $this | nindent 10 }}
        spec:
          {{- /* The one user that has a name in the toolkit's image, which initdb and supervisor need. */}}
          {{- include "common.placement" (list . 999) | nindent 10 }}
          enableServiceLinks: false
          automountServiceAccountToken: false
          {{- if not .Values.backup.accessKey }}
          # For its cloud identity, which opens the store.
          serviceAccountName: {{ .Release.Name }}-server
          {{- end }}
          restartPolicy: Never
          initContainers:
            {{- range $program, $image := dict "temporal-server" "temporal.serverImage" "temporal-sql-tool" "temporal.adminToolsImage" }}
            - name: {{ $program }}
              {{- include "common.container" (list $ (include $image $)) | nindent 14 }}
              command: [sh, -c, 'cp "$(command -v "$0")" /programs', {{ $program }}]
              resources:
                requests: {cpu: 10m, memory: 64Mi}
                limits: {memory: 512Mi}
              volumeMounts:
                - {name: programs, mountPath: /programs}
            {{- end }}
          containers:
            - name: verify
              {{- include "common.toolkit" . | nindent 14 }}
              command: [temporal-ops, backup-agent, verify, --scratch, /copy, --server, /programs]
              env: {{- include "common.backupEnv" .Values.backup | nindent 16 }}
              resources:
                requests: {cpu: {{ quote $size.cpu }}, memory: {{ $size.memory }}}
                limits: {memory: {{ $size.memory }}}
              volumeMounts:
                - {name: copy, mountPath: /copy}
                - {name: programs, mountPath: /programs, readOnly: true}
                - {name: config, mountPath: /etc/temporal-ops/config}
                - {name: scratch, mountPath: /tmp}
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - name: copy
              ephemeral:
                volumeClaimTemplate:
                  metadata:
                    labels: {{- include "temporal.selector" $this | nindent 22 }}
                  spec:
                    accessModes: [ReadWriteOnce]
                    {{- with $size.storageClass }}
                    storageClassName: {{ quote . }}
                    {{- end }}
                    resources:
                      requests: {storage: {{ $size.storage }}}
            - {name: programs, emptyDir: {}}
            - name: config
              configMap: {name: {{ .Release.Name }}-config, items: [{key: backup.json, path: backup.json}]}
            - {name: scratch, emptyDir: {}}
            - {name: shared-memory, emptyDir: {medium: Memory}}
{{- end }}
