{{- $name := include "postern.name" . }}
{{- with .Values.ingress }}
{{- if .enabled }}
{{- $routes := list (list .host $name "mcp") }}
{{- if .consoleHost }}
{{- $_ := required "ingress.consoleHost needs console.clientId, for people to sign in" $.Values.console.clientId }}
{{- $routes = append $routes (list .consoleHost (printf "%s-console" $name) "console") }}
{{- end }}
{{- $nginx := dict "nginx.ingress.kubernetes.io/backend-protocol" (upper (include "postern.scheme" $)) "nginx.ingress.kubernetes.io/proxy-body-size" "4m" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "postern.metadata" (list $ "") | nindent 2 }}
  annotations: {{ mergeOverwrite $nginx .annotations | toJson }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  tls:
    - hosts: {{ compact (list .host .consoleHost) | toJson }}
      {{- with .tlsSecretName }}
      secretName: {{ . }}
      {{- end }}
  rules:
    {{- range $routes }}
    - host: {{ first . | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ index . 1 }}, port: { name: {{ last . }} } }
    {{- end }}
{{- end }}
{{- end }}
