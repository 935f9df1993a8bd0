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
  annotations:
    azure.workload.identity/client-id: 00000000-0000-0000-0000-000000000000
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
        azure.workload.identity/use: 'true'
      annotations:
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
            - name: PODDNS_AZURE_RESOURCE_GROUP
              value: dns
            - name: PODDNS_AZURE_SUBSCRIPTION_ID
              value: 00000000-0000-0000-0000-000000000000
            - name: PODDNS_DOMAIN_FILTER
              value: example.com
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
              value: azure-private-dns
            - name: PODDNS_TXT_OWNER_ID
              value: my-cluster
          ports:
            - name: http
              containerPort: 7979
          terminationMessagePolicy: FallbackToLogsOnError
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
