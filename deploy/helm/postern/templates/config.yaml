{{- /* The config holds the hash of a generated key, so both are generated here. */ -}}
{{- $name := include "postern.name" . }}
{{- $old := (lookup "v1" "Secret" .Release.Namespace (printf "%s-keys" $name)).data | default dict }}
{{- $apiKey := get $old "api-key" | b64dec | default (printf "postern_%s" (randAlphaNum 48)) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "postern.metadata" (list . "keys" "") | nindent 2 }}
  annotations:
    # The log's checkpoints outlive the release.
    helm.sh/resource-policy: keep
data:
  {{- range list "seal.key" "checkpoint.key" "console.key" }}
  {{ . }}: {{ get $old . | default (randBytes 32) }}
  {{- end }}
  api-key: {{ b64enc $apiKey }}
---
{{- $config := deepCopy .Values.config }}
{{- $hosts := concat (splitList "," (include "postern.hosts" (list . ""))) (dig "runtime" "mcp" "allowed-hosts" list $config) }}
{{- $mcp := dict "allowed-hosts" $hosts }}
{{- $console := dict }}
{{- $runtime := dict "mcp" $mcp "audit" (dict "console" $console) }}
{{- if .Values.ingress.enabled }}
{{- $_ := set $mcp "public-url" (printf "https://%s%s" (required "ingress.host is required" .Values.ingress.host) (dig "runtime" "mcp" "path" "/mcp" $config)) }}
{{- end }}
{{- if not (or (include "postern.issuer" .) (dig "runtime" "host" "authentication" "api-keys" list $config)) }}
{{- $_ := set $runtime "host" (dict "authentication" (dict "api-keys" (list (dict "name" "chart" "role" .Values.apiKeyRole "sha256" (sha256sum $apiKey))))) }}
{{- end }}
{{- if .Values.audit.databaseSecretName }}
{{- $_ := set $runtime.audit "connection-string" "@file('/etc/postern/audit-database/dsn')" }}
{{- else if gt (int .Values.audit.replicas) 1 }}
{{- fail "Several audit replicas need a shared log. Set audit.databaseSecretName." }}
{{- end }}
{{- with .Values.console.clientId }}{{ $_ := set $console "client-id" . }}{{ end }}
{{- if .Values.console.secretName }}{{ $_ := set $console "client-secret" "@env('POSTERN_CONSOLE_SECRET')" }}{{ end }}
{{- with .Values.ingress.consoleHost }}{{ $_ := set $console "public-url" (printf "https://%s" .) }}{{ end }}
{{- $_ := mergeOverwrite $config (dict "runtime" $runtime "data-source" (dict "connection-string" "@file('/etc/postern/database/dsn')")) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "postern.metadata" (list . "config" "") | nindent 2 }}
data:
  dab-config.json: |
    {{- toPrettyJson $config | nindent 4 }}
  {{- with .Values.configFiles }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
