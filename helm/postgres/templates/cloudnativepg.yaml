{{- if eq .Values.mode "cloudnativepg" }}
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  {{- include "postgres.metadata" . | nindent 2 }}
  annotations:
    # Deleting a Cluster deletes its volumes.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    cnpg.io/hibernation: "off"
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
  inheritedMetadata: {{ pick .Values.pods "labels" "annotations" | toJson }}
  affinity: {{ pick .Values.pods "nodeSelector" "tolerations" | toJson }}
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
    parameters: {{- include "postgres.settings" . | nindent 6 }}
    # A failover that lost a commit would be a restore under running servers.
    synchronous: {method: any, number: 1, dataDurability: required, failoverQuorum: true}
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
