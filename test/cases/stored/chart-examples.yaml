# The values that the docs of 0.1.0 show.
txtOwnerId: prod-east
domainFilters: [example.com]
image:
  repository: registry.example.com/poddns
provider:
  name: route53
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/poddns
---
provider:
  name: rfc2136
  rfc2136:
    host: ns.example.com
    zones: [example.com]
    tsigKeyName: poddns
    tsigSecret: { name: poddns, key: secret }
---
provider:
  name: cloudflare
  cloudflare:
    apiTokenSecret: { name: poddns, key: secret }
---
provider:
  name: webhook
  webhook:
    image: { repository: registry.example.com/some-webhook, tag: v1.0.0 }
    envFrom: [{ secretRef: { name: poddns } }]
---
provider:
  name: zonefile
  zonefile:
    volume: { persistentVolumeClaim: { claimName: zones } }
replicaCount: 1
leaderElection: { enabled: false }
---
namespaces: [kafka, mongodb]
---
serviceMonitor: { enabled: true }
prometheusRule: { enabled: true }
grafanaDashboard: { enabled: true }
