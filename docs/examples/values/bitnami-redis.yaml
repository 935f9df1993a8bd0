# Values for Bitnami's redis chart, in a release called redis: Sentinel gives clients the pods' published names.
sentinel:
  enabled: true
useExternalDNS:
  enabled: true
  suffix: example.com
  annotationKey: poddns/
  additionalAnnotations:
    ttl: '5'
    readiness: serving
    srv-ports: redis=tcp-redis, sentinel=tcp-sentinel
    annotate-pods: 'true'
replica:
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
