apiVersion: v1
kind: Service
metadata:
  {{- include "postgres.metadata" . | nindent 2 }}
  annotations:
    # Tells `temporal-ops` which Cluster is the present one, and how it began.
    temporal-ops/recovery: {{ toJson .Values.recovery | toJson }}
spec:
  selector:
    {{- if eq .Values.mode "bundled" }}
    {{- include "postgres.selector" . | nindent 4 }}
    {{- else }}
    cnpg.io/cluster: {{ include "postgres.cluster" . }}
    cnpg.io/instanceRole: primary
    {{- end }}
  ports:
    - {name: postgres, port: 5432}
