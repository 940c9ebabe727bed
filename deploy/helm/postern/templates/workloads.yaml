{{- $name := include "postern.name" . }}
{{- $values := .Values }}
{{- $mesh := eq $values.tls.mode "mesh" }}
{{- $host := $values.listenAddress }}
{{- $onVolume := not $values.audit.databaseSecretName }}
{{- range $part := list "edge" "policy" "executor" "audit" }}
{{- $own := get $values $part }}

{{- /* The volumes mounted under /etc/postern, by directory. */}}
{{- $mounts := dict "config" (dict "configMap" (dict "name" (printf "%s-config" $name))) }}
{{- $secrets := dict }}
{{- if not $mesh }}{{ $_ := set $secrets "tls" (printf "%s-%s-tls" $name $part) }}{{ end }}
{{- if eq $part "edge" }}{{ $_ := set $secrets "https" $own.httpsSecretName }}{{ end }}
{{- if eq $part "executor" }}{{ $_ := set $secrets "database" $values.database.secretName }}{{ end }}
{{- if eq $part "audit" }}{{ $_ := set $secrets "audit-database" $own.databaseSecretName }}{{ end }}
{{- range $directory, $secret := $secrets }}
{{- if $secret }}{{ $_ := set $mounts $directory (dict "secret" (dict "secretName" $secret "defaultMode" 288)) }}{{ end }}
{{- end }}
{{- $keys := list }}
{{- range get (dict "edge" (list "seal.key") "audit" (list "checkpoint.key" "console.key")) $part | default list }}
{{- $keys = append $keys (dict "key" . "path" .) }}
{{- end }}
{{- if $keys }}{{ $_ := set $mounts "keys" (dict "secret" (dict "secretName" (printf "%s-keys" $name) "items" $keys "defaultMode" 288)) }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "postern.metadata" (list $ $part) | nindent 2 }}
spec:
  {{- if not (dig "autoscaling" "enabled" false $own) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # The other services need time to discover a new replica.
  minReadySeconds: 10
  strategy:
    {{- if and (eq $part "audit") $onVolume }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
    {{- end }}
  selector:
    matchLabels:
      {{- include "postern.selector" (list $ $part) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "postern.selector" (list $ $part) | nindent 8 }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $values.drainSeconds $values.edge.lameDuckSeconds 10 }}
      imagePullSecrets: {{ toJson $values.image.pullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "postern.selector" (list $ $part) | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        {{- with $values.userId }}
        runAsUser: {{ . }}
        runAsGroup: {{ . }}
        fsGroup: {{ . }}
        {{- end }}
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: {{ $part }}
          image: {{ $values.image.repository }}:{{ $values.image.tag | default $.Chart.AppVersion }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: [postern-{{ $part }}]
          args:
            - --config=/etc/postern/config/dab-config.json
            - "--listen={{ ternary (printf "[%s]" $host) $host (contains ":" $host) }}:5100"
            - "--admin-host={{ $host }}"
            - --admin-port=9090
            - --log-format=json
            - --log-level={{ $values.logLevel }}
            - --drain-seconds={{ $values.drainSeconds }}
            - {{ ternary "--mesh-encrypts" "--tls-dir=/etc/postern/tls" $mesh }}
            {{- if has $part (list "edge" "policy") }}
            - --executor={{ $name }}-executor.{{ $.Release.Namespace }}.svc:5100
            {{- end }}
            {{- if eq $part "edge" }}
            - --policy={{ $name }}-policy.{{ $.Release.Namespace }}.svc:5100
            - --audit={{ $name }}-audit.{{ $.Release.Namespace }}.svc:5100
            - --peer={{ $name }}-edge.{{ $.Release.Namespace }}.svc:5100
            - "--host={{ $host }}"
            - --port=5000
            - --lame-duck-seconds={{ $own.lameDuckSeconds }}
            {{- if or $own.httpsSecretName (not $mesh) }}
            - --https-dir=/etc/postern/{{ ternary "tls" "https" (empty $own.httpsSecretName) }}
            {{- end }}
            {{- end }}
            {{- if eq $part "audit" }}
            - --state-dir=/var/lib/postern
            - "--console-host={{ ternary "127.0.0.1" $host (empty $values.console.clientId) }}"
            - --console-port=5001
            {{- if and $values.console.clientId (not $mesh) }}
            - --console-https-dir=/etc/postern/tls
            {{- end }}
            {{- end }}
          env:
            - { name: POSTERN_KEY_DIR, value: /etc/postern/keys }
            {{- if and (eq $part "audit") $values.console.secretName }}
            - name: POSTERN_CONSOLE_SECRET
              valueFrom:
                secretKeyRef: { name: {{ $values.console.secretName }}, key: client-secret }
            {{- end }}
          {{- with $values.envSecrets }}
          envFrom:
            {{- range . }}
            - secretRef: { name: {{ . }} }
            {{- end }}
          {{- end }}
          ports:
            - { name: grpc, containerPort: 5100 }
            - { name: admin, containerPort: 9090 }
            {{- if eq $part "edge" }}
            - { name: mcp, containerPort: 5000 }
            {{- else if eq $part "audit" }}
            - { name: console, containerPort: 5001 }
            {{- end }}
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            {{- range $directory, $_ := $mounts }}
            - { name: {{ $directory }}, mountPath: /etc/postern/{{ $directory }}, readOnly: true }
            {{- end }}
            {{- if and (eq $part "audit") $onVolume }}
            - { name: log, mountPath: /var/lib/postern }
            {{- end }}
      volumes:
        {{- range $directory, $source := $mounts }}
        - {{ merge (dict "name" $directory) $source | toJson }}
        {{- end }}
        {{- if and (eq $part "audit") $onVolume }}
        - name: log
          persistentVolumeClaim: { claimName: {{ $name }}-log }
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "postern.metadata" (list $ $part) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "postern.selector" (list $ $part) | nindent 6 }}
{{- end }}
{{- if $onVolume }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "postern.metadata" (list . "log" "audit") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $values.audit.volume.storageClassName }}
  storageClassName: {{ . }}
  {{- end }}
  resources:
    requests: { storage: {{ $values.audit.volume.size }} }
{{- end }}
