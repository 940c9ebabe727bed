{{- /* Certificate names grant access, so each release has its own CA. */ -}}
{{- $name := include "postern.name" . }}
{{- $parties := list "edge" "policy" "executor" "audit" "operator" }}
{{- if eq .Values.tls.mode "chart" }}
{{- $old := (lookup "v1" "Secret" .Release.Namespace (printf "%s-ca" $name)).data }}
{{- $ca := "" }}
{{- if $old }}
{{- $ca = buildCustomCert (get $old "tls.crt") (get $old "tls.key") }}
{{- else }}
{{- $ca = genCAWithKey (printf "%s-ca" $name) 7300 (genPrivateKey "ecdsa") }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "postern.metadata" (list . "ca" "") | nindent 2 }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $ca.Cert }}
  tls.key: {{ b64enc $ca.Key }}
{{- range $parties }}
{{- $names := splitList "," (include "postern.certificateNames" (list $ .)) | compact }}
{{- $pair := genSignedCertWithKey (first $names) nil $names (int $.Values.tls.validDays) $ca (genPrivateKey "ecdsa") }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "postern.metadata" (list $ (printf "%s-tls" .) .) | nindent 2 }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $pair.Cert }}
  tls.key: {{ b64enc $pair.Key }}
  ca.crt: {{ b64enc $ca.Cert }}
{{- end }}
{{- else if eq .Values.tls.mode "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "postern.metadata" (list . "root" "") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "postern.metadata" (list . "ca" "") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  duration: 175200h
  secretName: {{ $name }}-ca
  privateKey: { algorithm: ECDSA, rotationPolicy: Never }
  issuerRef: { name: {{ $name }}-root }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "postern.metadata" (list . "ca" "") | nindent 2 }}
spec:
  ca: { secretName: {{ $name }}-ca }
{{- range $parties }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "postern.metadata" (list $ (printf "%s-tls" .) .) | nindent 2 }}
spec:
  secretName: {{ $name }}-{{ . }}-tls
  commonName: postern-{{ . }}
  dnsNames: {{ splitList "," (include "postern.certificateNames" (list $ .)) | toJson }}
  usages: [digital signature, server auth, client auth]
  privateKey: { algorithm: ECDSA }
  issuerRef: { name: {{ $name }}-ca }
{{- end }}
{{- end }}
