{{- if .Values.networkPolicy.enabled }}
{{- $ports := include "temporal.ports" . | fromYaml }}
{{- $release := dict "matchLabels" (dict "app.kubernetes.io/name" "temporal" "app.kubernetes.io/instance" .Release.Name) }}
{{- $servers := dict "matchLabels" (dict "temporal-ops/server" .Release.Name) }}
# Selecting every pod of the release shuts out whatever this policy and those below do not name.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "temporal.metadata" (list . "metrics") | nindent 2 }}
spec:
  podSelector: {{ toJson $release }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ .Values.networkPolicy.scrapers | default (list (dict "namespaceSelector" dict)) | toJson }}
      ports:
        - port: {{ int $ports.metrics }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "temporal.metadata" (list . "internode") | nindent 2 }}
spec:
  podSelector: {{ toJson $servers }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {{ toJson $servers }}
    - from:
        - podSelector: {{ toJson $release }}
      ports:
        - port: {{ int $ports.frontend.grpc }}
        - port: {{ int (get $ports "internal-frontend").grpc }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "temporal.metadata" (list . "frontend") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "temporal.selector" (list . "frontend") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: {{ int $ports.frontend.grpc }}
        - port: {{ int $ports.frontend.http }}
      {{- if or .Values.networkPolicy.clients (not (include "temporal.mtls" .)) }}
      from: {{ .Values.networkPolicy.clients | default (list (dict "podSelector" dict)) | toJson }}
      {{- end }}
{{- if .Values.ui.ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "temporal.metadata" (list . "ui") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "temporal.selector" (list . "ui") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson .Values.networkPolicy.uiClients }}
      ports:
        - port: http
{{- end }}
{{- end }}
