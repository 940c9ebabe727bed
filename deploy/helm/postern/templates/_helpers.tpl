{{- define "postern.name" -}}
{{- ternary .Release.Name (printf "%s-postern" .Release.Name) (contains "postern" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end }}

{{/* The next two templates take the root context and a component name. */}}
{{- define "postern.selector" -}}
app.kubernetes.io/name: postern
app.kubernetes.io/instance: {{ (first .).Release.Name }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "postern.metadata" -}}
{{- $root := first . -}}
name: {{ compact (list (include "postern.name" $root) (index . 1)) | join "-" }}
namespace: {{ $root.Release.Namespace }}
labels:
  {{- include "postern.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
{{- end }}

{{/* The names by which clients reach the edge, or the console, in the cluster. */}}
{{- define "postern.hosts" -}}
{{- $root := first . -}}
{{- $name := compact (list (include "postern.name" $root) (last .)) | join "-" -}}
{{- $qualified := printf "%s.%s" $name $root.Release.Namespace -}}
{{- list $name $qualified (printf "%s.svc" $qualified) (printf "%s.svc.cluster.local" $qualified) | join "," -}}
{{- end }}

{{/* The DNS names in the certificate of a service identity. */}}
{{- define "postern.certificateNames" -}}
{{- $party := last . -}}
postern-{{ $party }}
{{- if eq $party "edge" }},localhost,{{ include "postern.hosts" (list (first .) "") }}{{ end }}
{{- if eq $party "audit" }},localhost,{{ include "postern.hosts" (list (first .) "console") }}{{ end }}
{{- end }}

{{- define "postern.scheme" -}}
{{- ternary "http" "https" (eq .Values.tls.mode "mesh") -}}
{{- end }}

{{- define "postern.issuer" -}}
{{- dig "runtime" "host" "authentication" "jwt" "issuer" "" .Values.config -}}
{{- end }}
