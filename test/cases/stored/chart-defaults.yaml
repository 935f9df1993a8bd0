# The defaults of the chart 0.1.0.
txtOwnerId: ''
domainFilters: []
excludeDomains: []
zoneIdFilters: []
policy: sync
dryRun: false
image:
  repository: ''
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []
provider:
  name: ''
  aws: {zoneType: '', assumeRole: ''}
  cloudflare: {apiTokenSecret: {name: '', key: token}}
  rfc2136: {host: '', port: 53, zones: [], tsigKeyName: '', tsigAlgorithm: hmac-sha256, tsigSecret: {name: '', key: secret}}
  webhook: {url: '', image: {repository: '', tag: '', digest: '', pullPolicy: IfNotPresent}, args: [], env: [], envFrom: [], extraVolumeMounts: [], resources: {}, securityContext: {}, startupProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 2, failureThreshold: 60}, livenessProbe: {}, readinessProbe: {}}
  zonefile: {volume: {}}
namespaced: false
namespaces: []
labelFilter: ''
annotationFilter: ''
annotationPrefix: ''
fqdnTemplate: ''
clusterName: ''
clusterId: ''
ttl: 30
linger: 10m
maxValues: 100
interval: 5m
publishHostIP: false
alwaysPublishNotReadyAddresses: false
prune: false
txtPrefix: ''
txtSuffix: ''
txtWildcardReplacement: ''
migrateFromTxtOwner: ''
resolver: ''
resolveDomains: []
allowExpose: []
exposeMaxPods: 200
gatewayNamespaces: []
logLevel: info
logFormat: text
replicaCount: 2
leaderElection:
  enabled: true
podDisruptionBudget:
  enabled: true
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, matchLabelKeys: [pod-template-hash]}
rbac:
  create: true
  nodes: null
  readinessGates: false
  additionalPermissions: []
serviceAccount:
  create: true
  name: ''
  annotations: {}
  labels: {}
service:
  enabled: true
  port: 7979
  annotations: {}
serviceMonitor:
  enabled: false
  additionalLabels: {}
  interval: ''
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  additionalLabels: {}
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: '1'}
  annotations: {}
networkPolicy:
  enabled: false
  from: []
  egress: []
resources:
  requests: {cpu: 25m, memory: 160Mi}
  limits: {memory: 512Mi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  initialDelaySeconds: 10
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
terminationGracePeriodSeconds: 45
env: []
envFrom: []
extraArgs: []
extraVolumes: []
extraVolumeMounts: []
initContainers: []
extraContainers: []
extraObjects: []
nameOverride: ''
fullnameOverride: ''
namespaceOverride: ''
commonLabels: {}
deploymentAnnotations: {}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ''
