{{- /* What the pods of this chart share. Where a component is named, the argument is (list $ COMPONENT). */ -}}

{{- define "temporal.selector" -}}
app.kubernetes.io/name: temporal
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "temporal.metadata" -}}
{{- $ := first . -}}
name: {{ $.Release.Name }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "temporal.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "temporal.podLabels" -}}
{{- $ := first . }}
{{- $own := include "temporal.selector" . | fromYaml }}
{{- if not (has (last .) (list "ui" "certificates" "renewal" "verify")) }}
{{- $_ := set $own "temporal-ops/database" (include "temporal.databaseRelease" $) }}
{{- end }}
{{- if has (last .) (list "schema" "certificates") }}{{ $_ := set $own "temporal-ops/hook" "true" }}{{ end }}
{{- merge $own $.Values.pods.labels | toYaml }}
{{- end }}

{{- define "temporal.podMetadata" -}}
labels: {{- include "temporal.podLabels" . | nindent 2 }}
annotations: {{ toJson (first .).Values.pods.annotations }}
{{- end }}

{{- /* Temporal's images and the toolkit's all run as user 1000. */ -}}
{{- define "temporal.pod" -}}
enableServiceLinks: false
{{ include "common.placement" (list . 1000) }}
{{- end }}

{{- define "temporal.serverImage" -}}
{{ .Values.images.registry }}/{{ .Values.images.server }}:{{ .Values.cluster.version }}
{{- end }}

{{- define "temporal.adminToolsImage" -}}
{{ .Values.images.registry }}/{{ .Values.images.adminTools }}:{{ get .Values.images.adminToolsTags .Values.cluster.version | default .Values.cluster.version }}
{{- end }}

{{- define "temporal.toolkit" -}}
{{ include "common.toolkit" . }}
resources:
  requests: {cpu: 10m, memory: 256Mi}
  limits: {memory: 1Gi}
{{- end }}

{{- /* The toolkit's pods hold no token, so under JWT they call the internal frontend, as the system workers do. */ -}}
{{- define "temporal.clientEnv" -}}
{{- $ports := include "temporal.ports" . | fromYaml }}
{{- $service := ternary "frontend" "internal-frontend" (empty .Values.cluster.jwt) -}}
- {name: TEMPORAL_ADDRESS, value: "{{ .Release.Name }}-{{ $service }}:{{ int (get $ports $service).grpc }}"}
{{- if include "temporal.mtls" . }}
- {name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/temporal-ops/client/tls.crt}
- {name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/temporal-ops/client/tls.key}
- {name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/temporal-ops/client/ca.crt}
- {name: TEMPORAL_TLS_SERVER_NAME, value: {{ .Release.Name }}-{{ ternary "frontend" "internode" (empty .Values.cluster.jwt) }}}
{{- end }}
{{- end }}

{{- /* Takes (list $ AS_SUPERUSER). Only the bundled database has a superuser that we know. */ -}}
{{- define "temporal.databaseEnv" -}}
{{- $ := first . }}
{{- $database := include "temporal.database" $ | fromYaml }}
{{- $login := dict "HOST" $database.host "PORT" (int $database.port) "USER" (ternary "postgres" $database.user (last .)) "TLS" $database.tls }}
{{- $login = merge $login (dict "MAIN" $database.databases.main "VISIBILITY" $database.databases.visibility "CA_FILE" $database.caFile) }}
{{- $password := include "temporal.databasePassword" $ | fromYaml }}
{{- if last . }}{{ $_ := set $password.secretKeyRef "key" "superuser-password" }}{{ end -}}
- {name: TEMPORAL_OPS_DATABASE_PASSWORD, valueFrom: {{ toJson $password }}}
{{- range $name, $value := $login }}
{{- if $value }}
- {name: TEMPORAL_OPS_DATABASE_{{ $name }}, value: {{ include "common.literal" $value }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "temporal.clientMounts" -}}
- {name: scratch, mountPath: /tmp}
- {name: config, mountPath: /etc/temporal-ops/config}
{{- if include "temporal.mtls" . }}
- {name: client, mountPath: /etc/temporal-ops/client}
{{- end }}
{{- end }}

{{- define "temporal.clientVolumes" -}}
- {name: scratch, emptyDir: {}}
- {name: config, configMap: {name: {{ .Release.Name }}-config}}
{{- if include "temporal.mtls" . }}
- name: client
  secret: {secretName: {{ include "temporal.tlsSecret" (list . (ternary "client" "internode" (empty .Values.cluster.jwt))) | quote }}, defaultMode: 0440}
{{- end }}
{{- end }}

{{- /* Takes (list $ COMPONENT INGRESS PORT). */ -}}
{{- define "temporal.ingress" -}}
{{- $ := first . }}
{{- $component := index . 1 }}
{{- $ingress := index . 2 -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "temporal.metadata" (list $ $component) | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $.Release.Name }}-{{ $component }}, port: {name: {{ last . }}}}
{{- end }}
