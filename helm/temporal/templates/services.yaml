{{- $ports := include "temporal.ports" . | fromYaml }}
apiVersion: v1
kind: Service
metadata:
  {{- include "temporal.metadata" (list . "frontend") | nindent 2 }}
  annotations: {{ toJson .Values.frontend.serviceAnnotations }}
spec:
  type: {{ .Values.frontend.serviceType }}
  selector: {{- include "temporal.selector" (list . "frontend") | nindent 4 }}
  ports:
    - {name: grpc, port: {{ int $ports.frontend.grpc }}, targetPort: grpc}
    - {name: http, port: {{ int $ports.frontend.http }}, targetPort: http}
{{- if .Values.frontend.ingress.host }}
---
{{ include "temporal.ingress" (list . "frontend" .Values.frontend.ingress "grpc") }}
{{- end }}
{{- if .Values.cluster.jwt }}
---
apiVersion: v1
kind: Service
metadata: {{- include "temporal.metadata" (list . "internal-frontend") | nindent 2 }}
spec:
  selector: {{- include "temporal.selector" (list . "internal-frontend") | nindent 4 }}
  ports:
    - {name: grpc, port: {{ int (get $ports "internal-frontend").grpc }}, targetPort: grpc}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "temporal.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    temporal-ops/server: {{ quote .Release.Name }}
  ports:
    - {name: metrics, port: {{ int $ports.metrics }}, targetPort: metrics}
