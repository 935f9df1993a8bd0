{{- include "poddns.validate" . -}}
{{- $v := .Values -}}
{{- $selector := dict "matchLabels" (include "poddns.selectorLabels" . | fromYaml) -}}
{{- $parts := include "poddns.providerParts" . | fromYaml -}}
{{- with $parts.Error }}{{ fail . }}{{ end -}}

{{- $annotations := merge ($parts.annotations | default dict) ($v.podAnnotations | default dict) -}}
{{- $_ := set $annotations "kubectl.kubernetes.io/default-container" "poddns" -}}
{{- if $v.extraObjects }}{{ $_ := set $annotations "checksum/config" (include "poddns.extraObjects" . | sha256sum) }}{{ end -}}

{{- $spread := list -}}
{{- range $v.topologySpreadConstraints -}}
{{- $spread = append $spread (set (deepCopy .) "labelSelector" (.labelSelector | default $selector)) -}}
{{- end -}}

{{- $volumes := concat ($v.extraVolumes | default list) ($parts.volumes | default list) -}}
{{- $mounts := concat ($v.extraVolumeMounts | default list) ($parts.mounts | default list) -}}
{{- $initContainers := concat ($v.initContainers | default list) ($parts.sidecars | default list) -}}
{{- $labels := merge ($parts.labels | default dict) ($v.podLabels | default dict) -}}

apiVersion: apps/v1
kind: Deployment
{{ include "poddns.metadata" (dict "root" . "annotations" $v.deploymentAnnotations) }}
spec:
  replicas: {{ int $v.replicaCount }}
  selector: {{- toYaml $selector | nindent 4 }}
  strategy:
    {{- if $v.leaderElection.enabled }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    {{- else }}
    type: Recreate
    {{- end }}
  template:
    metadata:
      labels: {{- include "poddns.labels" (list . $labels) | nindent 8 }}
      annotations: {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "poddns.serviceAccountName" . | quote }}
      automountServiceAccountToken: true
      {{- /* A Service named poddns would add PODDNS_PORT and the like, which look like flags. */}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int $v.terminationGracePeriodSeconds }}
      containers:
        - name: poddns
          image: {{ include "poddns.image" (list $v.image .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args: {{- prepend ($v.extraArgs | default list) "run" | toYaml | nindent 12 }}
          env: {{- include "poddns.env" . | nindent 12 }}
          ports:
            - name: http
              containerPort: 7979
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "poddns.fields" (dict
            "envFrom" $v.envFrom
            "lifecycle" $parts.lifecycle
            "livenessProbe" $v.livenessProbe
            "readinessProbe" $v.readinessProbe
            "resources" $v.resources
            "securityContext" $v.securityContext
            "volumeMounts" $mounts) | nindent 10 }}
        {{- with $v.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- include "poddns.fields" (dict
        "initContainers" $initContainers
        "volumes" $volumes
        "imagePullSecrets" ($v.imagePullSecrets | default (dig "imagePullSecrets" list ($v.global | default dict)))
        "securityContext" $v.podSecurityContext
        "topologySpreadConstraints" $spread
        "nodeSelector" $v.nodeSelector
        "tolerations" $v.tolerations
        "affinity" $v.affinity
        "priorityClassName" $v.priorityClassName) | nindent 6 }}
