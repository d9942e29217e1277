{{- /* What both charts share. The source is helm/temporal/templates/_common.tpl; the postgres chart has a generated copy. */ -}}

{{- /* Where a pod may run, and as whom, under the restricted Pod Security profile. Takes (list $ USER_ID). */ -}}
{{- define "common.placement" -}}
{{- $values := (first .).Values -}}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  # Otherwise each start loosens the modes of PostgreSQL's data, which it then refuses.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick $values.pods "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes (list $ IMAGE). */ -}}
{{- define "common.container" -}}
image: {{ last . | quote }}
imagePullPolicy: {{ (first .).Values.images.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "common.toolkit" -}}
{{- $cure := "images.toolkit is required: nobody publishes the toolkit's image. Build it with `./task image IMAGE=<registry>/temporal-ops:<tag>`, push it, and set images.toolkit to that name" }}
{{- include "common.container" (list . (required $cure .Values.images.toolkit)) }}
{{- end }}

{{- define "common.mebibytes" -}}
{{ mul (regexFind "[0-9]+" .) (ternary 1024 1 (hasSuffix "Gi" .)) }}
{{- end }}

{{- /* Runs before the release's ordinary objects exist, also under Argo CD, and leaves nothing behind. Takes a weight. */ -}}
{{- define "common.preparation" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-weight: {{ quote . }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- /* A ServiceAccount with its Role. Takes a dict of name, namespace, rules and annotations. */ -}}
{{- define "common.account" -}}
{{- $metadata := pick . "name" "namespace" "annotations" | toJson -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ $metadata }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .name }}, namespace: {{ quote .namespace }}}
{{- end }}

{{- /* An environment variable's value, in which Kubernetes expands no $(NAME). */ -}}
{{- define "common.literal" -}}
{{ toString . | replace "$" "$$" | toJson }}
{{- end }}

{{- /* What the backup agent needs besides a database. Takes the `backup` value. */ -}}
{{- define "common.backupEnv" -}}
{{- include "common.checkBackup" . -}}
- {name: TEMPORAL_OPS_BACKUP_CONFIG, value: /etc/temporal-ops/config/backup.json}
{{- range $name, $reference := dict "AWS_ACCESS_KEY_ID" .accessKey "AWS_SECRET_ACCESS_KEY" .secretKey }}
{{- with $reference }}
- {name: {{ $name }}, valueFrom: {secretKeyRef: {{ include "common.secretKey" . }}}}
{{- end }}
{{- end }}
{{- end }}

{{- define "common.checkBackup" -}}
{{- if not (hasPrefix "s3://" .destination) }}{{ fail "backup.destination must be s3://BUCKET/PREFIX" }}{{ end }}
{{- if ne (empty .accessKey) (empty .secretKey) }}{{ fail "backup.accessKey and backup.secretKey go together" }}{{ end }}
{{- end }}

{{- /* A schedule for Kubernetes or CloudNativePG, whose cron knows less than the agent's. Takes (list KEY SCHEDULE). */ -}}
{{- define "common.cron" -}}
{{- if or (ne (len (regexFindAll "\\S+" (last .) -1)) 5) (regexMatch "(?i)^(\\S+ +){2}\\S*L|[L#7]\\S*$" (last .)) }}
{{- fail (printf "backup.%s: Kubernetes' cron takes five fields, with no L or #, and Sunday as 0" (first .)) }}
{{- end }}
{{- last . }}
{{- end }}

{{- define "common.secretKey" -}}
{{ dict "name" (required "give the backup's keys as {secret: NAME, key: KEY}" .secret) "key" (default "password" .key) | toJson }}
{{- end }}
