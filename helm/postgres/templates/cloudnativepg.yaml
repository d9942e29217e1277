{{- if eq .Values.mode "cloudnativepg" }}
{{- $plugin := "barman-cloud.cloudnative-pg.io" }}
{{- if .Values.stopped }}{{ fail "`stopped` is for the bundled database; hibernate a Cluster with its annotation" }}{{ end }}
{{- if and .Values.recovery (not .Values.backup) }}{{ fail "`recovery` needs `backup`, which says where the backups are" }}{{ end }}
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  {{- include "postgres.metadata" . | fromYaml | merge (dict "name" (include "postgres.cluster" .)) | toYaml | nindent 2 }}
  annotations:
    # Deleting a Cluster deletes its volumes.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    # Stated, so that an upgrade undoes what `temporal-ops down` has set.
    cnpg.io/hibernation: "off"
    cnpg.io/reconciliationLoop: enabled
spec:
  instances: {{ int .Values.instances }}
  imageName: {{ .Values.image | default (printf "ghcr.io/cloudnative-pg/postgresql:%s-standard-trixie" (include "postgres.major" .)) | quote }}
  imagePullPolicy: {{ .Values.images.pullPolicy }}
  {{- with .Values.images.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  inheritedMetadata:
    labels: {{ merge (include "postgres.instances" . | fromYaml) .Values.pods.labels | toJson }}
    annotations: {{ toJson .Values.pods.annotations }}
  {{- with .Values.pods.serviceAccountAnnotations }}
  serviceAccountTemplate: {metadata: {annotations: {{ toJson . }}}}
  {{- end }}
  {{- /* To the operator an empty list differs from none, so it would replace its pods for ever. */}}
  {{- $placement := dict }}
  {{- range $key, $value := pick .Values.pods "nodeSelector" "tolerations" }}
  {{- if $value }}{{ $_ := set $placement $key $value }}{{ end }}
  {{- end }}
  {{- with $placement }}
  affinity: {{ toJson . }}
  {{- end }}
  {{- with .Values.pods.priorityClassName }}
  priorityClassName: {{ quote . }}
  {{- end }}
  resources: {{- include "postgres.resources" . | nindent 4 }}
  storage:
    size: {{ .Values.storage }}
    {{- with .Values.storageClass }}
    storageClass: {{ quote . }}
    {{- end }}
  # Temporal's pools never disconnect, so at the default a stopping primary would hold up its failover for 180 s.
  smartShutdownTimeout: 1
  primaryUpdateMethod: switchover
  postgresql:
    {{- $archiving := pick (.Files.Get "files/defaults.yaml" | fromYaml).archiving "archive_timeout" }}
    parameters: {{- merge (include "postgres.settings" . | fromYaml) (ternary (dict) $archiving (empty .Values.backup)) | toYaml | nindent 6 }}
    # A failover that lost a commit would be a restore under running servers.
    synchronous: {method: any, number: 1, dataDurability: required, failoverQuorum: true}
  {{- if .Values.backup }}
  plugins:
    - name: {{ $plugin }}
      isWALArchiver: true
      parameters: {barmanObjectName: {{ .Release.Name }}}
  {{- end }}
  {{- with .Values.recovery }}
  externalClusters:
    - name: archive
      plugin:
        name: {{ $plugin }}
        parameters: {barmanObjectName: {{ $.Release.Name }}, serverName: {{ quote .archive }}}
  bootstrap:
    recovery:
      source: archive
      database: temporal
      owner: temporal
      secret: {name: {{ $.Release.Name }}}
      recoveryTarget:
        backupID: {{ quote .backupId }}
        {{- if .time }}
        targetTime: {{ quote .time }}
        {{- else if eq (toString .replay) "false" }}
        targetImmediate: true
        {{- end }}
  {{- else }}
  bootstrap:
    initdb:
      database: temporal
      owner: temporal
      secret: {name: {{ .Release.Name }}}
      dataChecksums: true
      postInitSQL:
        - CREATE DATABASE temporal_visibility OWNER temporal
        - GRANT pg_monitor TO temporal
  {{- end }}
{{- with .Values.backup }}
{{- include "common.checkBackup" . }}
{{- $kms := .kmsKey | default "" | printf "--sse-kms-key-id=%s" }}
---
# It has no retention policy: the temporal release's CronJob prunes, and never down to no backup.
apiVersion: barmancloud.cnpg.io/v1
kind: ObjectStore
metadata:
  {{- include "postgres.metadata" $ | nindent 2 }}
  annotations:
    # The Cluster that is kept goes on archiving.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  instanceSidecarConfiguration:
    env:
      # Many S3-compatible stores reject the checksum trailers that boto3 sends by default.
      - {name: AWS_REQUEST_CHECKSUM_CALCULATION, value: when_required}
      - {name: AWS_RESPONSE_CHECKSUM_VALIDATION, value: when_required}
      {{- with .region }}
      - {name: AWS_DEFAULT_REGION, value: {{ quote . }}}
      {{- end }}
  configuration:
    destinationPath: {{ quote .destination }}
    {{- with .endpoint }}
    endpointURL: {{ quote . }}
    {{- end }}
    s3Credentials:
      {{- if .accessKey }}
      accessKeyId: {{ include "common.secretKey" .accessKey }}
      secretAccessKey: {{ include "common.secretKey" .secretKey }}
      {{- else }}
      inheritFromIAMRole: true
      {{- end }}
    data:
      compression: gzip
      immediateCheckpoint: true
      {{- with .encryption }}
      encryption: {{ quote . }}
      {{- end }}
      {{- if .kmsKey }}
      additionalCommandArgs: [{{ quote $kms }}]
      {{- end }}
    wal:
      compression: zstd
      maxParallel: 4
      {{- with .encryption }}
      encryption: {{ quote . }}
      {{- end }}
      {{- if .kmsKey }}
      archiveAdditionalCommandArgs: [{{ quote $kms }}]
      {{- end }}
---
apiVersion: postgresql.cnpg.io/v1
kind: ScheduledBackup
metadata: {{- include "postgres.metadata" $ | fromYaml | merge (dict "name" (include "postgres.cluster" $)) | toYaml | nindent 2 }}
spec:
  cluster: {name: {{ include "postgres.cluster" $ }}}
  # The operator's cron starts with seconds.
  schedule: {{ .schedule | default "0 2 * * *" | list "schedule" | include "common.cron" | print "0 " | quote }}
  backupOwnerReference: cluster
  method: plugin
  pluginConfiguration: {name: {{ $plugin }}}
  # A standby's backup is not whole until the primary happens to finish a segment.
  target: primary
{{- end }}
{{- end }}
