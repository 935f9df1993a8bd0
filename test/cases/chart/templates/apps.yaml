{{- range $name, $app := .Values.apps }}
{{- $labels := dict "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/name" $name }}
{{- if $app.hasService }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-headless
  labels: {{- toYaml $labels | nindent 4 }}
  {{- with $app.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $app.type }}
  {{- if eq $app.type "ClusterIP" }}
  clusterIP: None
  {{- end }}
  publishNotReadyAddresses: {{ $app.publishNotReady }}
  selector: {{- toYaml (merge (dict) $labels $app.selector) | nindent 4 }}
  ports:
    - name: {{ $app.portName }}
      port: {{ $app.port }}
      targetPort: {{ $app.targetPort }}
{{- end }}
---
apiVersion: apps/v1
kind: {{ $app.kind }}
metadata:
  name: {{ $name }}
spec:
  {{- if ne $app.kind "DaemonSet" }}
  replicas: {{ $app.replicas }}
  {{- end }}
  {{- if eq $app.kind "StatefulSet" }}
  serviceName: {{ $name }}-headless
  podManagementPolicy: Parallel
  {{- end }}
  selector:
    matchLabels: {{- toYaml $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
      {{- with $app.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      nodeSelector:
        kubernetes.io/hostname: node-1
      containers:
        - name: main
          image: registry.example.com/never-pulled
          ports:
            - name: client
              containerPort: {{ $app.containerPort }}
              {{- with $app.hostPort }}
              hostPort: {{ . }}
              {{- end }}
{{- end }}
