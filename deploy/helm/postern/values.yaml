# docs/kubernetes.md explains these.

image:
  repository: postern
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# The content of dab-config.json. The chart adds the connection strings, the
# allowed hosts and, if there is no other authentication method, an API key.
config:
  entities: {}
# Additional files in the config directory, by name.
configFiles: {}
# The role of that API key.
apiKeyRole: authenticated
# Secrets whose keys all services get as variables, for @env('NAME').
envSecrets: []

database:
  # Your Secret, with the connection string under the key "dsn".
  secretName: postern-database

tls:
  # The source of the services' certificates: chart, cert-manager, or mesh (no
  # certificates, as the service mesh encrypts).
  mode: chart
  validDays: 1825

listenAddress: 0.0.0.0 # "::" in an IPv6 cluster.
logLevel: info
# How long in-flight calls may run after SIGTERM. Keep it above statement-timeout-ms.
drainSeconds: 35

edge:
  replicas: 2
  # A TLS Secret to present to clients instead of the edge's own certificate.
  httpsSecretName: ""
  lameDuckSeconds: 5
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }

policy:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }

executor:
  replicas: 2 # Without autoscaling.
  autoscaling:
    enabled: true
    minReplicas: 2
    maxReplicas: 4
    cpuPercent: 70
    # Calls waiting for a connection, for each executor. It needs an adapter that
    # offers postern_pool_waiting as a pod metric; 0 disables it.
    poolWaiting: 0
  resources:
    requests: { cpu: 250m, memory: 128Mi }
    limits: { memory: 1Gi }

audit:
  replicas: 1 # More than 1 requires databaseSecretName.
  # Your Secret, with the connection string of the log's database under the key
  # "dsn". Without one, the log is on the volume.
  databaseSecretName: ""
  volume:
    size: 10Gi
    storageClassName: ""
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 512Mi }

console:
  # An OpenID Connect client. Without one, the console listens only inside its pod.
  clientId: ""
  # Your Secret, with that client's secret under the key "client-secret".
  secretName: ""

ingress:
  enabled: false
  className: ""
  host: ""
  consoleHost: ""
  tlsSecretName: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Each list holds NetworkPolicy peers. An empty one allows any peer on that port.
  clients: []
  consoleClients: []
  prometheus:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  dns: # A node-local DNS cache needs an ipBlock too.
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: kube-system }
  issuer: { peers: [], port: 443 }
  database: { peers: [], port: 5432 }
  auditDatabase: { peers: [], port: 5432 }

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  labels: {}

# Set it to null where the platform assigns users, as OpenShift does.
userId: 10001
podAnnotations: {}
nodeSelector: {}
tolerations: []
