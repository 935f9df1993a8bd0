# Values for Cockroach Labs' cockroachdb chart, in a release called cockroachdb, in the first of several clusters.
service:
  discovery:
    annotations:
      poddns/hostname: east.crdb.example.com
      poddns/publish: pods, service
      poddns/readiness: serving
      poddns/ttl: '5'
statefulset:
  # This comes after the chart's own --advertise-host, and replaces it.
  args: ['--advertise-host=$(hostname).east.crdb.example.com']
conf:
  locality: region=east
tls:
  certs:
    selfSigner:
      additionalSANs: [east.crdb.example.com, '*.east.crdb.example.com']
