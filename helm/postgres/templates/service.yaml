apiVersion: v1
kind: Service
metadata: {{- include "postgres.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "postgres.instances" . | nindent 4 }}
    {{- if eq .Values.mode "cloudnativepg" }}
    cnpg.io/instanceRole: primary
    {{- end }}
  ports:
    - {name: postgres, port: 5432}
