apiVersion: v1
kind: ConfigMap
metadata: {{- include "temporal.metadata" (list . "config") | nindent 2 }}
data:
  server.yaml: {{ .Files.Get "files/server.yaml" | toJson }}
  {{- with .Values.backup }}
  {{- $recorded := dict "name" $.Release.Name "cluster" $.Values.cluster }}
  backup.json: {{ dict "backup" (omit . "accessKey" "secretKey") "version" $.Values.cluster.version "spec" $recorded "dynamicConfig" (include "temporal.dynamicConfig" $ | fromYaml) | toJson | toJson }}
  {{- end }}
  {{- with .Values.database.ca }}
  database-ca.crt: {{ toJson . }}
  {{- end }}
---
# Mounted whole and left out of the pods' checksum, so that a change arrives with no restart.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "temporal.metadata" (list . "dynamic-config") | nindent 2 }}
data:
  config.yaml: | {{- include "temporal.dynamicConfig" . | trim | nindent 4 }}
