{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "postern.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "postern.selector" (list . "") | nindent 6 }}
  endpoints:
    - port: admin
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "postern.metadata" (list . "") | nindent 2 }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "postern.metadata" (list . "dashboard" "") | nindent 2 }}
    grafana_dashboard: "1"
data:
  postern.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
