{{- if .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "postgres.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "postgres.instances" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              temporal-ops/database: {{ quote .Release.Name }}
        - podSelector:
            matchLabels: {{- include "postgres.instances" . | nindent 14 }}
      ports:
        - port: 5432
    {{- if eq .Values.mode "cloudnativepg" }}
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: cloudnative-pg}
        # A primary that reaches neither the API server nor its peers here takes itself for isolated, and stops.
        - podSelector:
            matchLabels: {{- include "postgres.instances" . | nindent 14 }}
      ports:
        - port: 8000
    - from:
        - namespaceSelector: {}
      ports:
        - port: 9187
    {{- end }}
{{- end }}
