{{- if and (include "temporal.mtls" .) (eq .Values.tls.source "cert-manager") }}
{{- $issuers := dict "frontend" .Values.tls.frontendIssuer }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "temporal.metadata" (list . "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
{{- /* Any certificate from a trusted CA has full access, so the servers never share theirs with clients. */}}
{{- range $link := list "internode" "frontend" }}
{{- if not (get $issuers $link) }}
{{- $name := printf "%s-%s-ca" $.Release.Name $link }}
{{- $_ := set $issuers $link (dict "kind" "Issuer" "name" $name) }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "temporal.metadata" (list $ (print $link "-ca")) | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}
  secretName: {{ $name }}
  duration: 87600h
  # A server reads the CA that it dials with only once, so a renewed CA must keep its key.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $.Release.Name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "temporal.metadata" (list $ (print $link "-ca")) | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}}
{{- end }}
{{- end }}
{{- range $role, $link := dict "internode" "internode" "frontend" "frontend" "client" "frontend" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "temporal.metadata" (list $ (print $role "-tls")) | nindent 2 }}
spec:
  commonName: {{ $.Release.Name }}-{{ $role }}
  secretName: {{ include "temporal.tlsSecret" (list $ $role) }}
  {{- if eq $role "client" }}
  usages: [digital signature, client auth]
  {{- else }}
  usages: [digital signature, client auth, server auth]
  dnsNames: {{ ternary (include "temporal.frontendNames" $) (printf "[%s-internode]" $.Release.Name) (eq $role "frontend") }}
  {{- end }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ get $issuers $link | toJson }}
{{- end }}
{{- end }}
