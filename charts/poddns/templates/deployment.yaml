{{- include "poddns.validate" . -}}
{{- $v := .Values -}}
{{- $selector := dict "matchLabels" (include "poddns.selectorLabels" . | fromYaml) -}}

{{- $annotations := deepCopy ($v.podAnnotations | default dict) -}}
{{- $_ := set $annotations "kubectl.kubernetes.io/default-container" "poddns" -}}
{{- if $v.extraObjects }}{{ $_ := set $annotations "checksum/config" (include "poddns.extraObjects" . | sha256sum) }}{{ end -}}

{{- $spread := list -}}
{{- range $v.topologySpreadConstraints -}}
{{- $spread = append $spread (set (deepCopy .) "labelSelector" (.labelSelector | default $selector)) -}}
{{- end -}}

{{- $volumes := $v.extraVolumes | default list -}}
{{- $mounts := $v.extraVolumeMounts | default list -}}
{{- if eq $v.provider.name "zonefile" -}}
{{- $volumes = append $volumes (merge (dict "name" "zones") $v.provider.zonefile.volume) -}}
{{- $mounts = append $mounts (dict "name" "zones" "mountPath" "/zones") -}}
{{- end -}}

{{- /* As a native sidecar, the webhook starts before poddns and outlives its last request. */ -}}
{{- $initContainers := $v.initContainers | default list -}}
{{- if and (eq $v.provider.name "webhook") $v.provider.webhook.image.repository -}}
{{- with $v.provider.webhook -}}
{{- $sidecar := include "poddns.fields" (dict
  "name" "webhook"
  "restartPolicy" "Always"
  "image" (include "poddns.image" (list .image ""))
  "imagePullPolicy" .image.pullPolicy
  "args" (include "poddns.webhookArgs" . | fromYamlArray)
  "env" .env
  "envFrom" .envFrom
  "volumeMounts" .extraVolumeMounts
  "resources" .resources
  "securityContext" (mergeOverwrite (deepCopy ($v.securityContext | default dict)) (.securityContext | default dict))
  "startupProbe" .startupProbe
  "livenessProbe" .livenessProbe
  "readinessProbe" .readinessProbe) -}}
{{- $initContainers = append $initContainers (fromYaml $sidecar) -}}
{{- end -}}
{{- end -}}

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
      labels: {{- include "poddns.labels" (list . $v.podLabels) | nindent 8 }}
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
