{{- with .Values.executor.autoscaling }}
{{- if .enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "postern.metadata" (list $ "executor") | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "postern.name" $ }}-executor
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ .cpuPercent }} }
    {{- if .poolWaiting }}
    - type: Pods
      pods:
        metric: { name: postern_pool_waiting }
        target: { type: AverageValue, averageValue: {{ quote .poolWaiting }} }
    {{- end }}
{{- end }}
{{- end }}
