{{- /* Rules across values, which the schema cannot state. This file renders nothing. */ -}}
{{- if gt (len .Release.Name) 30 }}{{ fail "the release's name is longer than 30 characters; choose a shorter one" }}{{ end }}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" .Release.Name) }}{{ fail "the release's name must start with a letter and hold no dots, because it names Services" }}{{ end }}

{{- with .Values.database }}
  {{- if and .host (not .passwordSecret) }}{{ fail "database.host needs database.passwordSecret: the name of a Secret that holds the password" }}{{ end }}
  {{- if and .ca (eq (include "temporal.database" $ | fromYaml).tls "disable") }}{{ fail "database.ca is unused while database.tls is disable; set database.tls to verify-full" }}{{ end }}
  {{- if and .host (or .archive (ne .mode "bundled")) }}{{ fail "database.mode and database.archive are unused with database.host" }}{{ end }}
  {{- if eq .databases.main .databases.visibility }}{{ fail "database.databases: main and visibility must be two databases" }}{{ end }}
{{- end }}

{{- with .Values.tls }}
  {{- $given := list .internodeSecret .frontendSecret .clientSecret | compact | len }}
  {{- if ne $given (ternary 3 0 (eq .source "secrets")) }}{{ fail "`tls.source: secrets` goes with all of tls.internodeSecret, tls.frontendSecret and tls.clientSecret, and they with it" }}{{ end }}
  {{- if and .frontendIssuer (ne .source "cert-manager") }}{{ fail "tls.frontendIssuer needs `tls.source: cert-manager`" }}{{ end }}
  {{- if and .extraDnsNames (eq .source "secrets") }}{{ fail "tls.extraDnsNames is unused with `tls.source: secrets`; put the names in your certificate" }}{{ end }}
  {{- if and (not (include "temporal.mtls" $)) (or .extraDnsNames (ne .source "generated")) }}{{ fail "tls is unused with `cluster.transport: plaintext`; remove one of them" }}{{ end }}
{{- end }}

{{- if and .Values.ui.ingress.host (not .Values.cluster.ui) }}{{ fail "ui.ingress.host needs `cluster.ui: true`" }}{{ end }}
{{- if .Values.networkPolicy.enabled }}
  {{- if and .Values.ui.ingress.host (not .Values.networkPolicy.uiClients) }}{{ fail "ui.ingress.host needs networkPolicy.uiClients: name your ingress controller's pods, because whoever reaches the UI acts with its certificate" }}{{ end }}
  {{- $exposed := or .Values.frontend.ingress.host (ne .Values.frontend.serviceType "ClusterIP") }}
  {{- if and $exposed (not (include "temporal.mtls" .)) (not .Values.networkPolicy.clients) }}{{ fail "a plaintext frontend that is exposed needs networkPolicy.clients: name who may call it" }}{{ end }}
{{- end }}

{{- with .Values.cluster.archival }}
  {{- $reachable := hasPrefix "s3://" .destination }}
  {{- range $.Values.pods.extraVolumeMounts }}
    {{- $reachable = or $reachable (hasPrefix (printf "file://%s/" (clean .mountPath)) (print $.Values.cluster.archival.destination "/")) }}
  {{- end }}
  {{- if not $reachable }}{{ fail "cluster.archival.destination must be s3://BUCKET/PREFIX, or file:///FOLDER on a shared volume that pods.extraVolumeMounts mounts" }}{{ end }}
{{- end }}

{{- range $namespace := .Values.namespaces }}
  {{- range $queue := .queues }}
    {{- range $key, $_ := pick . "partitions" "fairness" }}
      {{- fail (printf "queue %q of namespace %q: the chart cannot change `%s` safely. Use `temporal-ops apply`, or `temporal-ops render`, which turns it into dynamicConfig" $queue.name $namespace.name $key) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* A server sleeps 5 s while its Service forgets it, then drains, and needs about 15 s more to close. */}}
{{- $stopping := dict "frontend" 20 "history" 20 "matching" 20 }}
{{- range $key, $entries := include "temporal.dynamicConfig" . | fromYaml }}
  {{- if regexMatch "^(frontend|history|matching)[.]shutdown(drain|failhealthcheck)duration$" (lower $key) }}
    {{- $service := lower $key | splitList "." | first }}
    {{- range $entries }}
      {{- $seconds := .value }}
      {{- if kindIs "string" .value }}{{ $seconds = toDate "2006-01-02Z07" "1970-01-01Z" | dateModify .value | unixEpoch }}{{ end }}
      {{- $_ := set $stopping $service (add (get $stopping $service) $seconds) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $service, $seconds := $stopping }}
  {{- if gt (int $seconds) (int $.Values.pods.terminationGracePeriodSeconds) }}
    {{- fail (printf "%s needs %d s to drain and stop; raise pods.terminationGracePeriodSeconds to that" $service (int $seconds)) }}
  {{- end }}
{{- end }}
