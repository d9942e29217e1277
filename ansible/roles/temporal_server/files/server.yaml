# enable-template
# The server evaluates this file as a Go template. Every target ships it unchanged and sets:
#   TEMPORAL_OPS_CLUSTER            the spec's `cluster:` subtree, as JSON
#   TEMPORAL_OPS_WIRING             addresses, ports and paths, as JSON (see core/wiring.py)
#   TEMPORAL_OPS_DATABASE_PASSWORD  kept out of every config file
#   TEMPORAL_OPS_ADDRESS            the IP address at which peers reach this process
# Numbers pass through `int` and text through `toJson`, so neither can change the YAML around it.
{{- $cluster := env "TEMPORAL_OPS_CLUSTER" | mustFromJson }}
{{- $wiring := env "TEMPORAL_OPS_WIRING" | mustFromJson }}
{{- $database := $wiring.database }}
{{- define "address" }}
  {{- printf (ternary "[%s]:%d" "%s:%d" (contains ":" (first .))) (first .) (int (last .)) | toJson }}
{{- end }}
log:
  stdout: true
  level: {{ toJson $cluster.logLevel }}

persistence:
  numHistoryShards: {{ int $cluster.shards }}
  defaultStore: main
  visibilityStore: visibility
  datastores:
  {{- range $store := list "main" "visibility" }}
    {{ $store }}:
      sql:
        # pgx caches prepared statements, which takes a third off PostgreSQL's CPU.
        pluginName: postgres12_pgx
        databaseName: {{ get $database.databases $store | toJson }}
        connectAddr: {{ template "address" list $database.host $database.port }}
        connectProtocol: tcp
        user: {{ toJson $database.user }}
        password: {{ env "TEMPORAL_OPS_DATABASE_PASSWORD" | toJson }}
        maxConns: {{ get $cluster.pools $store | int }}
        # Fewer idle than open connections would make the pool reconnect all the time.
        maxIdleConns: {{ get $cluster.pools $store | int }}
        maxConnLifetime: 1h
        {{- if ne $database.tls "disable" }}
        tls:
          enabled: true
          enableHostVerification: {{ eq $database.tls "verify-full" }}
          caFile: {{ default "" $database.caFile | toJson }}
        {{- end }}
  {{- end }}

global:
  membership:
    maxJoinDuration: 30s
    broadcastAddress: {{ env "TEMPORAL_OPS_ADDRESS" | toJson }}
  metrics:
    prometheus:
      timerType: histogram
      listenAddress: {{ template "address" list $wiring.bindOn $wiring.ports.metrics }}
  {{- with $wiring.tls }}
  tls:
    refreshInterval: {{ toJson .refreshInterval }}
    expirationChecks: {warningWindow: 720h, errorWindow: 168h, checkInterval: 1h}
    {{- range $link := list "internode" "frontend" }}
    {{- $files := get $wiring.tls $link }}
    {{ $link }}:
      server:
        certFile: {{ toJson $files.certFile }}
        keyFile: {{ toJson $files.keyFile }}
        clientCaFiles: [{{ toJson $files.caFile }}]
        requireClientAuth: true
      client:
        serverName: {{ toJson $files.serverName }}
        rootCaFiles: [{{ toJson $files.caFile }}]
    {{- end }}
    {{- if not $cluster.jwt }}
    systemWorker:
      certFile: {{ toJson .frontend.certFile }}
      keyFile: {{ toJson .frontend.keyFile }}
      client:
        serverName: {{ toJson .frontend.serverName }}
        rootCaFiles: [{{ toJson .frontend.caFile }}]
    {{- end }}
  {{- end }}
  {{- with $cluster.jwt }}
  authorization:
    # Without the claim mapper, the authorizer would treat every caller as an administrator.
    authorizer: default
    claimMapper: default
    permissionsClaimName: {{ default "permissions" .permissionsClaim | toJson }}
    audience: {{ default "" .audience | toJson }}
    jwtKeyProvider:
      keySourceURIs: {{ toJson .keySourceUris }}
      refreshInterval: 1m
  {{- end }}

services:
{{- range $service := list "frontend" "history" "matching" "worker" (ternary "" "internal-frontend" (empty $cluster.jwt)) | compact }}
  {{- $ports := get $wiring.ports $service }}
  {{ $service }}:
    rpc:
      bindOnIP: {{ toJson $wiring.bindOn }}
      grpcPort: {{ int $ports.grpc }}
      membershipPort: {{ int $ports.membership }}
      {{- with $ports.http }}
      httpPort: {{ int . }}
      {{- end }}
{{- end }}

clusterMetadata:
  enableGlobalNamespace: false
  failoverVersionIncrement: 10
  masterClusterName: {{ toJson $cluster.name }}
  currentClusterName: {{ toJson $cluster.name }}
  clusterInformation:
    {{ toJson $cluster.name }}:
      enabled: true
      initialFailoverVersion: 1
      rpcName: frontend
      rpcAddress: {{ toJson $wiring.frontendAddress }}

dynamicConfigClient:
  filepath: {{ toJson $wiring.dynamicConfigFile }}
  # The shortest that the server accepts.
  pollInterval: 5s
{{- with $cluster.archival }}

archival:
  {{- range $kind := list "history" "visibility" }}
  {{ $kind }}:
    state: enabled
    enableRead: true
    provider:
      filestore: {fileMode: "0600", dirMode: "0700"}
      s3store:
        region: {{ default "us-east-1" $cluster.archival.region | toJson }}
        {{- with $cluster.archival.endpoint }}
        endpoint: {{ toJson . }}
        s3ForcePathStyle: true
        {{- end }}
  {{- end }}

namespaceDefaults:
  archival:
  {{- range $kind := list "history" "visibility" }}
    {{ $kind }}:
      state: disabled
      URI: {{ printf "%s/%s" $cluster.archival.destination $kind | toJson }}
  {{- end }}
{{- end }}
