# Made by `npm run generate` from charts/poddns. Copy it and replace every example value:
# the image, the domain, the provider's settings, and my-cluster, which also names the Lease.
apiVersion: v1
kind: Namespace
metadata:
  name: poddns
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: poddns
  namespace: poddns
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: poddns
      app.kubernetes.io/instance: poddns
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: poddns
  namespace: poddns
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: poddns-dns
  namespace: poddns
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
data:
  named.conf: |
    controls { };
    logging {
      channel container { stderr; print-time iso8601-utc; print-severity yes; };
      category default { container; };
      // poddns logs each change itself, and strangers must not be able to fill the log.
      category update { null; };
      category update-security { null; };
      category xfer-out { null; };
      category security { null; };
      category query-errors { null; };
    };
    options {
      directory "/var/cache/bind";
      pid-file none;
      listen-on port 1053 { any; };
      listen-on-v6 port 1053 { any; };

      // BIND makes this key, local-ddns, at each start. Only this pod can read it.
      session-keyfile "/var/cache/bind/session.key";
      allow-transfer { key local-ddns; };

      recursion no;
      allow-query-cache { none; };
      dnssec-validation no;
      notify no;
      version none;
      hostname none;
      minimal-responses yes;
      minimal-any yes;
      tcp-clients 1000;
      rate-limit {
        responses-per-second 100;
        // Past the limit each reply is empty and truncated, so a real resolver asks again over TCP.
        slip 1;
      };

      // poddns checks names and limits the size of sets.
      check-names primary ignore;
      check-integrity no;
      max-records-per-type 0;
      max-journal-size 2m;
    };
    zone "pods.example.com" { type primary; file "pods.example.com.zone"; update-policy local; };
  empty.zone: |
    ; poddns replaces both records before the replica is ready.
    @ 0 IN SOA unassigned.invalid. unassigned.invalid. 1 3600 600 86400 0
    @ 0 IN NS unassigned.invalid.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
  name: poddns:poddns
rules:
  - apiGroups:
      - ''
    resources:
      - services
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - discovery.k8s.io
    resources:
      - endpointslices
    verbs:
      - list
      - watch
  - apiGroups:
      - ''
    resources:
      - pods
    verbs:
      - list
      - watch
  - apiGroups:
      - ''
    resources:
      - events
    verbs:
      - create
  - apiGroups:
      - ''
    resources:
      - services/status
    verbs:
      - patch
  - apiGroups:
      - ''
    resources:
      - nodes
    verbs:
      - list
      - watch
  - apiGroups:
      - ''
    resources:
      - namespaces
    verbs:
      - get
    resourceNames:
      - kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
  name: poddns:poddns
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: poddns:poddns
subjects:
  - kind: ServiceAccount
    name: poddns
    namespace: poddns
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
  name: poddns:poddns:lease
  namespace: poddns
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - watch
      - update
    resourceNames:
      - poddns-my-cluster
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
  name: poddns:poddns:lease
  namespace: poddns
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: poddns:poddns:lease
subjects:
  - kind: ServiceAccount
    name: poddns
    namespace: poddns
---
apiVersion: v1
kind: Service
metadata:
  name: poddns-dns
  namespace: poddns
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: poddns
    app.kubernetes.io/instance: poddns
  ports:
    - name: dns
      port: 53
      targetPort: 1053
      protocol: UDP
    - name: dns-tcp
      port: 53
      targetPort: 1053
      protocol: TCP
  externalTrafficPolicy: Local
  type: LoadBalancer
---
apiVersion: v1
kind: Service
metadata:
  name: poddns
  namespace: poddns
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: poddns
    app.kubernetes.io/instance: poddns
  ports:
    - name: http
      port: 7979
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: poddns
  namespace: poddns
  labels:
    app.kubernetes.io/instance: poddns
    app.kubernetes.io/name: poddns
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: poddns
      app.kubernetes.io/name: poddns
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: poddns
        app.kubernetes.io/name: poddns
        app.kubernetes.io/version: 0.1.0
      annotations:
        checksum/bind: 4515012078c4d12296ae57677b1c0a6fc3d79cbb2f7dca448b7dcad07788b8e4
        kubectl.kubernetes.io/default-container: poddns
    spec:
      serviceAccountName: poddns
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      containers:
        - name: poddns
          image: registry.example.com/poddns:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - run
          env:
            - name: PODDNS_DOMAIN_FILTER
              value: pods.example.com
            - name: PODDNS_EMBEDDED_SERVICE
              value: poddns/poddns-dns
            - name: PODDNS_EMBEDDED_ZONE
              value: pods.example.com
            - name: PODDNS_EXPOSE_MAX_PODS
              value: '200'
            - name: PODDNS_INTERVAL
              value: 5m
            - name: PODDNS_LEADER_ELECT
              value: 'true'
            - name: PODDNS_LEADER_ELECT_NAMESPACE
              value: poddns
            - name: PODDNS_LINGER
              value: 10m
            - name: PODDNS_LOG_FORMAT
              value: text
            - name: PODDNS_LOG_LEVEL
              value: info
            - name: PODDNS_MAX_RECORDS
              value: '60000'
            - name: PODDNS_MAX_VALUES
              value: '100'
            - name: PODDNS_METRICS_ADDRESS
              value: ':7979'
            - name: PODDNS_POLICY
              value: sync
            - name: PODDNS_PROVIDER
              value: embedded
            - name: PODDNS_TXT_OWNER_ID
              value: my-cluster
          ports:
            - name: http
              containerPort: 7979
          terminationMessagePolicy: FallbackToLogsOnError
          lifecycle:
            preStop:
              exec:
                command:
                  - sleep
                  - '15'
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 10
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 25m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - mountPath: /var/cache/bind
              name: bind-data
              readOnly: true
      initContainers:
        - command:
            - /bin/sh
            - '-ec'
            - |
              for zone in pods.example.com; do
                [ -s "/var/cache/bind/$zone.zone" ] || cat /etc/bind/empty.zone > "/var/cache/bind/$zone.zone"
              done
              # BIND itself would report a bad configuration only to syslog.
              named-checkconf /etc/bind/named.conf || true
              exec /usr/sbin/named -f -n 2 -c /etc/bind/named.conf
          image: internetsystemsconsortium/bind9:9.20
          imagePullPolicy: IfNotPresent
          livenessProbe:
            failureThreshold: 6
            periodSeconds: 10
            tcpSocket:
              port: 1053
            timeoutSeconds: 5
          name: bind
          ports:
            - containerPort: 1053
              name: dns
              protocol: UDP
            - containerPort: 1053
              name: dns-tcp
              protocol: TCP
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /readyz
              port: 7979
            periodSeconds: 1
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 25m
              memory: 64Mi
          restartPolicy: Always
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
          startupProbe:
            failureThreshold: 120
            periodSeconds: 1
            tcpSocket:
              port: 1053
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - mountPath: /etc/bind
              name: bind-config
              readOnly: true
            - mountPath: /var/cache/bind
              name: bind-data
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/instance: poddns
              app.kubernetes.io/name: poddns
          matchLabelKeys:
            - pod-template-hash
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
      volumes:
        - configMap:
            name: poddns-dns
          name: bind-config
        - emptyDir:
            medium: Memory
          name: bind-data
