# Names this installation in its ownership markers and its Lease. Give each its own. Required, except with `embedded`.
txtOwnerId: ''
# Publish only names in these domains.
domainFilters: []
# Publish no names in these domains.
excludeDomains: []
# Use only the zones with these ids.
zoneIdFilters: []
# Who reads the zones, `public` or `private`, for a name in both `hostname` and `internal-hostname`. Empty asks the provider.
zoneVisibility: ''
# `sync`, `upsert-only` or `create-only`.
policy: sync
# Log each plan and write nothing. A dry run takes no Lease and gets no permission to write.
dryRun: false

image:
  # Required. Where you pushed the image.
  repository: ''
  # Empty means the chart's `appVersion`.
  tag: ''
  # Used instead of the tag.
  digest: ''
  # When the kubelet pulls it.
  pullPolicy: IfNotPresent
# Secrets for pulling images, as `name:` entries.
imagePullSecrets: []

provider:
  # Required. `embedded`, `route53` (or `aws`), `google`, `azure`, `azure-private-dns`, `cloudflare`, `rfc2136`, `webhook` or `zonefile`.
  name: ''
  embedded:
    # The zones to serve. Empty means `domainFilters`.
    zones: []
    # Names for the NS records. Empty means `ns` in the first zone.
    nameServers: []
    # The addresses at which resolvers reach the name servers. Empty means the Service's.
    addresses: []
    # The email address in the SOA record. Empty means `hostmaster` at the zone.
    hostmaster: ''
    service:
      # `LoadBalancer` or `ClusterIP`.
      type: LoadBalancer
      # Annotations on it, such as those that ask for an internal balancer.
      annotations: {}
      # Further fields of its spec, such as `loadBalancerIP`, `loadBalancerSourceRanges` or `externalIPs`.
      spec: {}
    rateLimit:
      # The most identical UDP answers that one /24 or /56 network gets each second. 0 means no limit.
      responsesPerSecond: 100
      # Addresses or CIDR ranges that have no limit, such as your own resolvers.
      exemptClients: []
    # How long a pod goes on answering once it is told to stop, while the balancer takes it out.
    drainSeconds: 15
    # BIND's worker threads.
    threads: 2
    image:
      # An image with `/bin/sh`, and BIND 9.18.28 or later as `/usr/sbin/named`.
      repository: internetsystemsconsortium/bind9
      # Its tag.
      tag: '9.20'
      # Used instead of the tag.
      digest: ''
      # When the kubelet pulls it.
      pullPolicy: IfNotPresent
    # BIND's requests and limits. Its zone files count as memory.
    resources:
      requests: { cpu: 25m, memory: 64Mi }
      limits: { memory: 512Mi }
  google:
    # The project that holds the zones. Empty means that of the key file, or of the cluster.
    project: ''
    # Use only `public` or only `private` managed zones.
    zoneVisibility: ''
    credentialsSecret:
      # An existing Secret that holds a key file. Empty means Workload Identity.
      name: ''
      # The file's key in that Secret.
      key: credentials.json
  azure:
    # The subscription that holds the zones. Empty means that of azure.json.
    subscriptionId: ''
    # The resource group that holds the zones. Empty means that of azure.json.
    resourceGroup: ''
    # The client id of the identity to use through Workload Identity.
    workloadIdentityClientId: ''
    # The client id of a managed identity of the nodes, to use in place of Workload Identity.
    managedIdentityClientId: ''
    configSecret:
      # An existing Secret that holds external-dns's azure.json.
      name: ''
      # The file's key in that Secret.
      key: azure.json
  aws:
    # Use only `public` or only `private` hosted zones.
    zoneType: ''
    # The ARN of a role to assume, for zones in another account.
    assumeRole: ''
  cloudflare:
    apiTokenSecret:
      # An existing Secret that holds the API token.
      name: ''
      # The token's key in that Secret.
      key: token
  rfc2136:
    # The primary name server.
    host: ''
    # Its TCP port.
    port: 53
    # The zones to update there.
    zones: []
    # The name of the TSIG key.
    tsigKeyName: ''
    # The algorithm of the TSIG key.
    tsigAlgorithm: hmac-sha256
    tsigSecret:
      # An existing Secret that holds the TSIG secret.
      name: ''
      # Its key in that Secret.
      key: secret
  webhook:
    # Where the webhook listens. Empty means port 8888 of the sidecar.
    url: ''
    image:
      # The sidecar's image. Empty means no sidecar.
      repository: ''
      # The sidecar's tag. It needs this or a digest.
      tag: ''
      # Used instead of the tag.
      digest: ''
      # When the kubelet pulls it.
      pullPolicy: IfNotPresent
    # The sidecar's arguments. With `--webhook-server`, `--metrics-address=:8080` is added unless you set that flag.
    args: []
    # The sidecar's environment.
    env: []
    # Secrets and ConfigMaps to add to the sidecar's environment.
    envFrom: []
    # Mounts of `extraVolumes` in the sidecar.
    extraVolumeMounts: []
    # The sidecar's requests and limits.
    resources: {}
    # Laid over `securityContext` for the sidecar.
    securityContext: {}
    # Holds poddns back until the sidecar answers.
    startupProbe:
      httpGet: { path: /healthz, port: 8080 }
      periodSeconds: 2
      failureThreshold: 60
    # Restarts the sidecar alone.
    livenessProbe: {}
    # Counts towards the pod's readiness.
    readinessProbe: {}
  zonefile:
    # Where the zone files live, such as `persistentVolumeClaim: {claimName: zones}`. Every replica mounts it at `/zones`.
    volume: {}

# Publish only the Services of `namespaces`, with Roles there in place of cluster-wide rights.
namespaced: false
# A list here implies `namespaced`. Empty means the release's own namespace.
namespaces: []
# The domains that each namespace may publish in, as `NAMESPACE=DOMAIN`. NAMESPACE may be `*`, and DOMAIN may hold `{namespace}`.
namespaceDomains: []
# Publish only Services whose labels match this selector.
labelFilter: ''
# Publish only Services whose annotations match this selector.
annotationFilter: ''
# Read annotations under this prefix in place of external-dns's.
annotationPrefix: ''
# Names headless Services that have no annotation, such as `{{.Name}}.{{.Namespace}}.example.com`. May be a list.
fqdnTemplate: ''
# The value of `{cluster}` in name templates. Empty means the owner id.
clusterName: ''
# Tells this cluster from others with the same owner id. Empty reads it from the `kube-system` Namespace.
clusterId: ''
# The default TTL, in seconds or as a duration. Empty means 30, or 5 with `embedded`.
ttl: ''
# How long a name that lost its last address stays parked, and an exposed pod that is away keeps its Service.
linger: 10m
# The most values in one record set.
maxValues: 100
# The most records of all Services together. One Service may have a quarter.
maxRecords: 60000
# Also publish PTR records, in the reverse zones that the provider has.
createPtr: false
# How often zones are read again for drift. Changes in the cluster do not wait for it.
interval: 5m
# Publish the addresses of pods' hosts by default.
publishHostIP: false
# Put pods that are not ready into Service-wide and SRV sets too.
alwaysPublishNotReadyAddresses: false
# Also delete owned records for whose removal there is no evidence.
prune: false
# Put before the name of each ownership marker.
txtPrefix: ''
# Put after the first label of each ownership marker.
txtSuffix: ''
# Stands for `*` in the name of an ownership marker.
txtWildcardReplacement: ''
# Take over wanted records from this owner id, or a list of them.
migrateFromTxtOwner: ''
# A name server's address, or a list, for the `resolve` annotations. Empty means the pod's own.
resolver: ''
# The domains in which the `resolve` annotations may look names up.
resolveDomains: []
# What poddns may create: `LoadBalancer`, `NodePort`, `Ingress`, `HTTPRoute`, `TLSRoute`, `EndpointSlice`.
allowExpose: []
# The most exposed pods for one Service.
exposeMaxPods: 200
# Annotation keys that Services may pass on to Ingresses and routes. Empty means a list that cannot add a host or run configuration.
exposeAnnotationPrefixes: []
# Let Services have each pod's name, address and ports written on the pod. It grants `patch` on Pods.
annotatePods: false
# When namespaced, further namespaces whose Gateways routes may name.
gatewayNamespaces: []
# The least severe level that is logged.
logLevel: info
# `text` or `json`.
logFormat: text

# More than one needs `leaderElection.enabled`.
replicaCount: 2
leaderElection:
  # Only the holder of a Lease writes. Without it, an upgrade stops the old pod before it starts the new one.
  enabled: true
podDisruptionBudget:
  # Lets a drain take one replica at a time. A lone replica gets no budget.
  enabled: true
# A constraint without a `labelSelector` gets this release's.
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]

rbac:
  # Create the roles that the enabled features need, and bind them.
  create: true
  # Allow reading Nodes, for `NodeExternalIP`, `NodeInternalIP` and NodePort Services. Empty means yes, unless namespaced.
  nodes: null
  # Allow patching pods' status, for the readiness gate `poddns/published`.
  readinessGates: false
  # Allow patching Services' status, for the condition `poddns/Published`.
  serviceStatus: true
  # Further rules, granted wherever Services are read.
  additionalPermissions: []
serviceAccount:
  # False uses an existing one.
  create: true
  # Empty means the release's full name.
  name: ''
  # For workload identity, such as `eks.amazonaws.com/role-arn`.
  annotations: {}
  # Further labels on it.
  labels: {}

service:
  # A Service in front of `/metrics`.
  enabled: true
  # Its port. The pod's is always 7979.
  port: 7979
  # Annotations on it.
  annotations: {}
serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  # Labels by which your Prometheus selects it.
  additionalLabels: {}
  # How often to scrape. Empty means Prometheus's default.
  interval: ''
  # Rules for the targets' labels.
  relabelings: []
  # Rules for the samples' labels.
  metricRelabelings: []
prometheusRule:
  # The alert rules, for this release alone. Needs the Prometheus Operator.
  enabled: false
  # Labels by which your Prometheus selects it.
  additionalLabels: {}
grafanaDashboard:
  # The dashboard, in a ConfigMap for Grafana's sidecar.
  enabled: false
  # Labels by which the sidecar selects it.
  labels: { grafana_dashboard: '1' }
  # Annotations on it, such as the folder.
  annotations: {}
networkPolicy:
  # Admit traffic only to the metrics port and, from anywhere, to the embedded name server.
  enabled: false
  # The peers that may reach the metrics port. Empty means any.
  from: []
  # If not empty, the only traffic allowed out. Include the API server, cluster DNS and the provider.
  egress: []

# Requests and limits. The image sizes its heap from the memory limit.
resources:
  requests: { cpu: 25m, memory: 160Mi }
  limits: { memory: 512Mi }
# Passes the `restricted` Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
# Passes the `restricted` Pod Security level.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
# Fails when the loop is stuck, and not when a provider is down.
livenessProbe:
  httpGet: { path: /healthz, port: http }
  initialDelaySeconds: 10
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
# Passes once the caches are synced, on a standby too. With `embedded`, the zones must also be complete.
readinessProbe:
  httpGet: { path: /readyz, port: http }
  periodSeconds: 5
  timeoutSeconds: 5
# Time for the request in flight to finish.
terminationGracePeriodSeconds: 45

# Further environment. Any flag can be set as `PODDNS_<FLAG>`, and wins over the value above that sets it.
env: []
# Secrets and ConfigMaps to add to the environment.
envFrom: []
# Further flags, such as `--aws-zone-tags=team=data`. Unlike `env`, commands run by `kubectl exec` do not see them.
extraArgs: []
# Further volumes in the pod.
extraVolumes: []
# Their mounts in poddns's container.
extraVolumeMounts: []
# Containers to run first.
initContainers: []
# Containers to run beside poddns.
extraContainers: []
# Further manifests, as objects or text, rendered through `tpl`. A change to them restarts the pods.
extraObjects: []

# Replaces the chart's name in names and labels.
nameOverride: ''
# Replaces the objects' whole name.
fullnameOverride: ''
# Replaces the release's namespace.
namespaceOverride: ''
# Labels on every object.
commonLabels: {}
# Annotations on the Deployment.
deploymentAnnotations: {}
# Labels on the pods.
podLabels: {}
# Annotations on the pods.
podAnnotations: {}
# Labels that the pods' nodes must have.
nodeSelector: {}
# Taints that the pods tolerate.
tolerations: []
# The pods' affinity rules.
affinity: {}
# The pods' priority class.
priorityClassName: ''
