{{- if .Values.cluster.ui }}
{{- $this := list . "ui" }}
{{- $exposed := not (empty .Values.ui.ingress.host) }}
{{- $mtls := include "temporal.mtls" . }}
# The image's own config has no setting for the address to listen on, but is read on top of this file.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "temporal.metadata" $this | nindent 2 }}
data:
  loopback.yaml: "host: 127.0.0.1"
  exposed.yaml: "host: 0.0.0.0"
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "temporal.metadata" $this | nindent 2 }}
spec:
  replicas: {{ ternary 2 1 $exposed }}
  selector:
    matchLabels: {{- include "temporal.selector" $this | nindent 6 }}
  template:
    metadata: {{- include "temporal.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "temporal.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: ui
          {{- include "common.container" (list . (printf "%s/%s" .Values.images.registry .Values.images.ui)) | nindent 10 }}
          workingDir: /home/ui-server
          command: [./ui-server, --env, docker, start]
          env:
            - {name: TEMPORAL_ADDRESS, value: "{{ .Release.Name }}-frontend:{{ int (include "temporal.ports" . | fromYaml).frontend.grpc }}"}
            - {name: TEMPORAL_DISABLE_NEWS_FETCH, value: "true"}
            {{- if $mtls }}
            - {name: TEMPORAL_TLS_CA, value: /etc/temporal-ops/client/ca.crt}
            - {name: TEMPORAL_TLS_CERT, value: /etc/temporal-ops/client/tls.crt}
            - {name: TEMPORAL_TLS_KEY, value: /etc/temporal-ops/client/tls.key}
            - {name: TEMPORAL_TLS_SERVER_NAME, value: {{ .Release.Name }}-frontend}
            - {name: TEMPORAL_TLS_ENABLE_HOST_VERIFICATION, value: "true"}
            {{- end }}
            {{- range .Values.ui.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          readinessProbe:
            exec: {command: [wget, -qO-, "http://127.0.0.1:8080/healthz"]}
            timeoutSeconds: 5
          volumeMounts:
            - {name: address, mountPath: /home/ui-server/config/base.yaml, subPath: {{ ternary "exposed" "loopback" $exposed }}.yaml}
            {{- if $mtls }}
            - {name: client, mountPath: /etc/temporal-ops/client}
            {{- end }}
      volumes:
        - {name: address, configMap: {name: {{ .Release.Name }}-ui}}
        {{- if $mtls }}
        - name: client
          secret: {secretName: {{ include "temporal.tlsSecret" (list . "client") | quote }}, defaultMode: 0440}
        {{- end }}
{{- if $exposed }}
---
apiVersion: v1
kind: Service
metadata: {{- include "temporal.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "temporal.selector" $this | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
{{ include "temporal.ingress" (list . "ui" .Values.ui.ingress "http") }}
{{- end }}
{{- end }}
