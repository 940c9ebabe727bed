{{- $policy := .Values.networkPolicy }}
{{- /* The gRPC call graph between the services. */}}
{{- $calls := dict "edge" (list "edge" "policy" "executor" "audit") "policy" (list "executor") "executor" list "audit" list }}
{{- $hasIssuer := include "postern.issuer" . }}
{{- if $policy.enabled }}
{{- range $part, $callees := $calls }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "postern.metadata" (list $ $part) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "postern.selector" (list $ $part) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 5100 }]
      from:
        {{- range $caller, $theirs := $calls }}
        {{- if has $part $theirs }}
        - podSelector:
            matchLabels:
              {{- include "postern.selector" (list $ $caller) | nindent 14 }}
        {{- end }}
        {{- end }}
    - { ports: [{ port: 9090 }], from: {{ toJson $policy.prometheus }} }
    {{- if eq $part "edge" }}
    - { ports: [{ port: 5000 }], from: {{ toJson $policy.clients }} }
    {{- else if and (eq $part "audit") $.Values.console.clientId }}
    - { ports: [{ port: 5001 }], from: {{ toJson $policy.consoleClients }} }
    {{- end }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
      to: {{ toJson $policy.dns }}
    {{- range $callees }}
    - ports: [{ port: 5100 }]
      to:
        - podSelector:
            matchLabels:
              {{- include "postern.selector" (list $ .) | nindent 14 }}
    {{- end }}
    {{- $outside := list }}
    {{- if eq $part "executor" }}{{ $outside = append $outside $policy.database }}{{ end }}
    {{- if and (eq $part "audit") $.Values.audit.databaseSecretName }}{{ $outside = append $outside $policy.auditDatabase }}{{ end }}
    {{- if and $hasIssuer (or (eq $part "edge") (and (eq $part "audit") $.Values.console.clientId)) }}{{ $outside = append $outside $policy.issuer }}{{ end }}
    {{- range $outside }}
    - { ports: [{ port: {{ .port }} }], to: {{ toJson .peers }} }
    {{- end }}
{{- end }}
{{- end }}
