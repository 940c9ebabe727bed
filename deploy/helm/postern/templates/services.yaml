{{- range $part := list "edge" "policy" "executor" "audit" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "postern.metadata" (list $ $part) | nindent 2 }}
spec:
  clusterIP: None
  # A draining edge must stay reachable to cancel its in-flight calls.
  publishNotReadyAddresses: {{ eq $part "edge" }}
  selector:
    {{- include "postern.selector" (list $ $part) | nindent 4 }}
  ports:
    - { name: grpc, port: 5100, targetPort: grpc }
    - { name: admin, port: 9090, targetPort: admin }
{{- end }}
{{- $scheme := include "postern.scheme" . }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "postern.metadata" (list . "" "edge") | nindent 2 }}
spec:
  selector:
    {{- include "postern.selector" (list . "edge") | nindent 4 }}
  ports:
    - { name: mcp, port: 5000, targetPort: mcp, appProtocol: {{ ternary $scheme "https" (empty .Values.edge.httpsSecretName) }} }
{{- if .Values.console.clientId }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "postern.metadata" (list . "console" "audit") | nindent 2 }}
spec:
  selector:
    {{- include "postern.selector" (list . "audit") | nindent 4 }}
  ports:
    - { name: console, port: 5001, targetPort: console, appProtocol: {{ $scheme }} }
{{- end }}
