# Values for Bitnami's mongodb chart, in a release called mongodb: a replica set for mongodb+srv://mongo.example.com/.
architecture: replicaset
replicaCount: 3
# The chart's arbiter always advertises its name inside the cluster.
arbiter:
  enabled: false
service:
  headless:
    annotations:
      poddns/hostname: mongo.example.com
      poddns/txt: replicaSet=rs0&authSource=admin
      poddns/ttl: '5'
      poddns/annotate-pods: 'true'
# Members join the set under their published names.
replicaSetHostnames: false
extraEnvVars:
  - { name: MONGODB_ADVERTISED_HOSTNAME, value: $(MY_POD_NAME).mongo.example.com }
# Even with externalAccess off, the chart takes the first primary and its certificates' extra names from this list.
externalAccess:
  service:
    publicNames: [mongodb-0.mongo.example.com, mongodb-1.mongo.example.com, mongodb-2.mongo.example.com]
# A new pod must not look its name up before the name exists: resolvers would remember that it is missing.
initContainers:
  - name: wait-for-name
    image: busybox
    command: [sh, -c, 'until [ -s /poddns/name ]; do sleep 1; done']
    volumeMounts: [{ name: poddns, mountPath: /poddns }]
    securityContext: { runAsUser: 1001 }
extraVolumes:
  - name: poddns
    downwardAPI:
      items:
        - { path: name, fieldRef: { fieldPath: "metadata.annotations['status.poddns/name']" } }
