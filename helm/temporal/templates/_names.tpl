{{- /* Names, and the values that follow from other values. */ -}}

{{- /* The services that run, in the order in which they roll. */ -}}
{{- define "temporal.services" -}}
history matching {{ if .Values.cluster.jwt }}internal-frontend {{ end }}frontend worker
{{- end }}

{{- define "temporal.mtls" -}}
{{ if eq .Values.cluster.transport "mtls" }}true{{ end }}
{{- end }}

{{- /* Takes (list $ ROLE), where ROLE is internode, frontend or client. */ -}}
{{- define "temporal.tlsSecret" -}}
{{- $ := first . }}
{{- get $.Values.tls (print (last .) "Secret") | default (printf "%s-%s-tls" $.Release.Name (last .)) }}
{{- end }}

{{- define "temporal.frontendNames" -}}
{{- $service := print .Release.Name "-frontend" }}
{{- $namespace := .Release.Namespace }}
{{- $names := list $service (printf "%s.%s" $service $namespace) (printf "%s.%s.svc" $service $namespace) (printf "%s.%s.svc.cluster.local" $service $namespace) .Values.frontend.ingress.host }}
{{- concat $names .Values.tls.extraDnsNames | compact | uniq | toJson }}
{{- end }}

{{- define "temporal.databaseRelease" -}}
{{ .Release.Name }}-postgres
{{- end }}

{{- define "temporal.database" -}}
{{- $given := .Values.database }}
host: {{ $given.host | default (include "temporal.databaseRelease" .) | toJson }}
port: {{ int $given.port }}
user: {{ toJson $given.user }}
databases: {{ toJson $given.databases }}
tls: {{ $given.tls | default (ternary (get (dict "bundled" "disable" "cloudnativepg" "require") $given.mode) "verify-full" (empty $given.host)) }}
{{- if $given.ca }}
caFile: /etc/temporal-ops/config/database-ca.crt
{{- end }}
{{- end }}

{{- define "temporal.databasePassword" -}}
secretKeyRef:
  name: {{ .Values.database.passwordSecret | default (include "temporal.databaseRelease" .) | toJson }}
  key: {{ toJson .Values.database.passwordKey }}
{{- end }}

{{- define "temporal.ports" -}}
{{ (.Files.Get "files/defaults.yaml" | fromYaml).ports | toYaml }}
{{- end }}

{{- /* The JSON that files/server.yaml reads from TEMPORAL_OPS_WIRING. */ -}}
{{- define "temporal.wiring" -}}
{{- $ports := include "temporal.ports" . | fromYaml }}
bindOn: 0.0.0.0
ports: {{ toJson $ports }}
frontendAddress: {{ .Release.Name }}-frontend.{{ .Release.Namespace }}.svc:{{ int $ports.frontend.grpc }}
database: {{ include "temporal.database" . | fromYaml | toJson }}
dynamicConfigFile: /etc/temporal-ops/dynamic/config.yaml
{{- if include "temporal.mtls" . }}
tls:
  refreshInterval: 1m
  {{- range $link := list "internode" "frontend" }}
  {{ $link }}:
    certFile: /etc/temporal-ops/{{ $link }}/tls.crt
    keyFile: /etc/temporal-ops/{{ $link }}/tls.key
    caFile: /etc/temporal-ops/{{ $link }}/ca.crt
    serverName: {{ $.Release.Name }}-{{ $link }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* A service's Go memory limit. */ -}}
{{- define "temporal.goMebibytes" -}}
{{ div (mul (include "common.mebibytes" .memory) 8) 10 }}
{{- end }}

{{- /* The user's entries come first in each key's list, because the server gives a tie to the first. */ -}}
{{- define "temporal.dynamicConfig" -}}
{{- $config := deepCopy .Values.dynamicConfig }}
{{- if .Values.dynamicConfigDefaults }}
  {{- $spellings := dict }}
  {{- range $key, $_ := $config }}{{ $_ := set $spellings (lower $key) $key }}{{ end }}
  {{- $shared := .Files.Get "files/defaults.yaml" | fromYaml }}
  {{- $defaults := get (get $shared.dynamicConfig .Values.cluster.transport) (printf "1.%d" (semver .Values.cluster.version).Minor) }}
  {{- $_ := set $defaults $shared.cache.key (mul $shared.cache.perMebibyte (include "temporal.goMebibytes" .Values.services.history)) }}
  {{- range $key, $value := $defaults }}
    {{- $key = get $spellings (lower $key) | default $key }}
    {{- $entries := get $config $key | default list }}
    {{- $covered := false }}
    {{- range $entries }}{{ $covered = or $covered (empty .constraints) }}{{ end }}
    {{- if not $covered }}{{ $_ := set $config $key (append $entries (dict "value" $value)) }}{{ end }}
  {{- end }}
{{- end }}
{{- /* Helm holds every number as a float; its JSON writes whole ones as integers, which integer keys need. */}}
{{- range $key, $entries := $config }}
{{ toJson $key }}: {{ toJson $entries }}
{{- else }}
{}
{{- end }}
{{- end }}

{{- /* The release as a spec, for the toolkit's commands. */ -}}
{{- define "temporal.spec" -}}
{{- $database := include "temporal.database" $ | fromYaml | merge (dict "password" (dict "env" "TEMPORAL_OPS_DATABASE_PASSWORD")) }}
name: {{ toJson $.Release.Name }}
target: {{ dict "kubernetes" (dict "context" "in-cluster" "namespace" $.Release.Namespace "services" $.Values.services "pods" (pick $.Values.pods "extraVolumeMounts")) | toJson }}
cluster: {{ toJson $.Values.cluster }}
backup: none
namespaces: {{ toJson $.Values.namespaces }}
{{- $checked := deepCopy $.Values.dynamicConfig }}
{{- range $.Values.carriedKeys }}{{ $_ := unset $checked . }}{{ end }}
dynamicConfig: {{ toJson $checked }}
database: {{ dict "external" $database | toJson }}
{{- end }}
