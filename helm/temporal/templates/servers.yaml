{{- $defaults := .Files.Get "files/defaults.yaml" | fromYaml }}
{{- $mtls := include "temporal.mtls" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "temporal.metadata" (list . "server") | nindent 2 }}
  annotations: {{ toJson .Values.pods.serviceAccountAnnotations }}
automountServiceAccountToken: false
{{- range $position, $service := include "temporal.services" . | splitList " " }}
{{- $size := get $.Values.services ($service | replace "-f" "F") }}
{{- $ports := get $defaults.ports $service }}
{{- $this := list $ $service }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "temporal.metadata" $this | nindent 2 }}
  annotations:
    # Argo CD rolls one service at a time, as `temporal-ops apply` does.
    argocd.argoproj.io/sync-wave: {{ add1 $position | quote }}
spec:
  replicas: {{ int $size.replicas }}
  # Time for shards and queues to move to a new pod before an old one goes.
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "temporal.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "temporal.podLabels" $this | nindent 8 }}
        app.kubernetes.io/version: {{ quote $.Values.cluster.version }}
        temporal-ops/server: {{ quote $.Release.Name }}
      {{- $checksum := print ($.Files.Get "files/server.yaml") $.Values.database.ca | sha256sum }}
      annotations: {{ merge (dict "temporal-ops/config" $checksum) $.Values.pods.annotations | toJson }}
    spec:
      {{- include "temporal.pod" $ | nindent 6 }}
      serviceAccountName: {{ $.Release.Name }}-server
      terminationGracePeriodSeconds: {{ int $.Values.pods.terminationGracePeriodSeconds }}
      {{- with $.Values.pods.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "temporal.selector" $this | nindent 14 }}
        {{- end }}
      containers:
        - name: server
          {{- include "common.container" (list $ (include "temporal.serverImage" $)) | nindent 10 }}
          # The one form that every supported release accepts, with no entrypoint script.
          command: [temporal-server, --root, /etc/temporal-ops/config, --config, ., --env, server]
          args: [{{ if not $.Values.cluster.jwt }}--allow-no-auth, {{ end }}start, --service, {{ $service }}]
          env:
            - name: TEMPORAL_OPS_CLUSTER
              value: {{ omit $.Values.cluster "ui" | toJson | include "common.literal" }}
            - name: TEMPORAL_OPS_WIRING
              value: {{ include "temporal.wiring" $ | fromYaml | toJson | include "common.literal" }}
            - name: TEMPORAL_OPS_DATABASE_PASSWORD
              valueFrom: {{- include "temporal.databasePassword" $ | nindent 16 }}
            - name: TEMPORAL_OPS_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- $environment := set (deepCopy $defaults.environment) "GOMEMLIMIT" (printf "%sMiB" (include "temporal.goMebibytes" $size)) }}
            {{- range $.Values.pods.extraEnv }}
            {{- $_ := unset $environment .name }}
            - {{ toJson . }}
            {{- end }}
            {{- range $name, $value := $environment }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
          ports:
            {{- range $name, $port := $ports }}
            - {name: {{ $name }}, containerPort: {{ int $port }}}
            {{- end }}
            - {name: metrics, containerPort: {{ int $defaults.ports.metrics }}}
          resources:
            requests: {cpu: {{ quote $size.cpu }}, memory: {{ $size.memory }}}
            limits: {memory: {{ $size.memory }}}
          # The ports open before a server can work, and the kubelet's gRPC probe cannot speak TLS. Its own metrics
          # tell when it has found its peers in the database and, for history, taken its shards.
          startupProbe:
            exec:
              command:
                - sh
                - -c
                - wget -qO- http://127.0.0.1:{{ int $defaults.ports.metrics }}/metrics | grep -q "$0"
                - {{ ternary "^numshards_gauge" "^persistence_latency_count.*GetClusterMembers" (eq $service "history") }}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          readinessProbe:
            {{- $health := get (dict "frontend" "WorkflowService" "history" "HistoryService" "matching" "MatchingService") $service }}
            {{- if and $health (not $mtls) }}
            grpc: {port: {{ int $ports.grpc }}, service: temporal.api.workflowservice.v1.{{ $health }}}
            {{- else }}
            tcpSocket: {port: {{ ternary "membership" "grpc" (eq $service "worker") }}}
            {{- end }}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if hasSuffix "frontend" $service }}
          lifecycle:
            # Keeps serving until every node has taken the pod out of its Service.
            preStop: {exec: {command: [sleep, "5"]}}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/temporal-ops/config}
            - {name: dynamic-config, mountPath: /etc/temporal-ops/dynamic}
            {{- if $mtls }}
            - {name: internode, mountPath: /etc/temporal-ops/internode}
            - {name: frontend, mountPath: /etc/temporal-ops/frontend}
            {{- end }}
            {{- range $.Values.pods.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $.Release.Name }}-config}}
        - {name: dynamic-config, configMap: {name: {{ $.Release.Name }}-dynamic-config}}
        {{- if $mtls }}
        {{- range list "internode" "frontend" }}
        - name: {{ . }}
          secret: {secretName: {{ include "temporal.tlsSecret" (list $ .) | quote }}, defaultMode: 0440}
        {{- end }}
        {{- end }}
        {{- range $.Values.pods.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "temporal.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "temporal.selector" $this | nindent 6 }}
{{- end }}
