{{- define "poddns.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "poddns.fullname" -}}
{{- $name := include "poddns.name" . -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "poddns.namespace" -}}
{{- .Values.namespaceOverride | default .Release.Namespace -}}
{{- end -}}

{{/* An embedded zone has no other writer, so its owner id only has to differ from other releases' in this cluster. */}}
{{- define "poddns.ownerId" -}}
{{- $ownZones := eq .Values.provider.name "embedded" -}}
{{- $fallback := $ownZones | ternary (printf "%s-%s" (include "poddns.namespace" .) .Release.Name) "" -}}
{{- .Values.txtOwnerId | default $fallback | required "Set txtOwnerId to a name for this installation, such as the cluster's." -}}
{{- end -}}

{{- define "poddns.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "poddns.fullname" .) -}}
{{- else -}}
{{- required "Set serviceAccount.name to an existing ServiceAccount, or serviceAccount.create to true." .Values.serviceAccount.name -}}
{{- end -}}
{{- end -}}

{{- define "poddns.selectorLabels" -}}
app.kubernetes.io/name: {{ include "poddns.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes a list: the root context, and further labels. None can replace a selector label. */}}
{{- define "poddns.labels" -}}
{{- $root := first . -}}
{{- $standard := dict
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
{{- $selector := include "poddns.selectorLabels" $root | fromYaml -}}
{{- mergeOverwrite $standard ($root.Values.commonLabels | default dict) (last . | default dict) $selector | toYaml -}}
{{- end -}}

{{/* Takes a dict: root, and optionally name, labels and annotations. */}}
{{- define "poddns.metadata" -}}
metadata:
  name: {{ .name | default (include "poddns.fullname" .root) | quote }}
  namespace: {{ include "poddns.namespace" .root | quote }}
  labels: {{- include "poddns.labels" (list .root .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* Takes a dict of fields, and writes those that are not empty. */}}
{{- define "poddns.fields" -}}
{{- $fields := dict -}}
{{- range $name, $value := . }}{{ if $value }}{{ $_ := set $fields $name $value }}{{ end }}{{ end -}}
{{- if $fields }}{{ toYaml $fields }}{{ end -}}
{{- end -}}

{{/* Takes a list: an image's values, and the tag to fall back on. */}}
{{- define "poddns.image" -}}
{{- $image := first . -}}
{{- if $image.digest -}}
{{- printf "%s@%s" $image.repository $image.digest -}}
{{- else -}}
{{- printf "%s:%s" $image.repository ($image.tag | default (last .)) -}}
{{- end -}}
{{- end -}}

{{/* The namespaces whose Services are published, joined by commas. Empty means all. */}}
{{- define "poddns.watchedNamespaces" -}}
{{- if or .Values.namespaced .Values.namespaces -}}
{{- .Values.namespaces | default (list (include "poddns.namespace" .)) | uniq | join "," -}}
{{- end -}}
{{- end -}}

{{/* A dry run must not take the Lease from a real installation with the same owner id. */}}
{{- define "poddns.electsLeader" -}}
{{- if and .Values.leaderElection.enabled (not .Values.dryRun) }}true{{ end -}}
{{- end -}}

{{/*
Takes provider.webhook, and gives the sidecar's arguments. external-dns serves its health and metrics on poddns's own
port, 7979, unless told otherwise. So it is moved to 8080, where the default startup probe looks.
*/}}
{{- define "poddns.webhookArgs" -}}
{{- $args := .args | default list -}}
{{- $settings := join " " $args -}}
{{- range .env -}}
{{- if hasPrefix "EXTERNAL_DNS_" .name -}}
{{- $flag := trimPrefix "EXTERNAL_DNS_" .name | lower | replace "_" "-" -}}
{{- $settings = printf "%s --%s=%s" $settings $flag (.value | default "") -}}
{{- end -}}
{{- end -}}
{{- if regexMatch `--metrics-address[= ]\S*:7979\b` $settings -}}
{{- fail "poddns listens on port 7979 in the same pod: set the sidecar's --metrics-address to :8080." -}}
{{- end -}}
{{- if and (contains "--webhook-server" $settings) (not (contains "--metrics-address" $settings)) -}}
{{- $args = append $args "--metrics-address=:8080" -}}
{{- end -}}
{{- toYaml $args -}}
{{- end -}}

{{- define "poddns.extraObjects" -}}
{{- range .Values.extraObjects }}
---
{{ if kindIs "string" . }}{{ tpl . $ }}{{ else }}{{ tpl (toYaml .) $ }}{{ end }}
{{- end }}
{{- end -}}

{{- define "poddns.validate" -}}
{{- $provider := .Values.provider -}}
{{- $_ := required "Set provider.name to embedded, route53, google, azure, azure-private-dns, cloudflare, rfc2136, webhook or zonefile." $provider.name -}}
{{- $_ = include "poddns.ownerId" . -}}
{{- $_ = required "Set image.repository to where you pushed the image: none is published." .Values.image.repository -}}
{{- if and (gt (int .Values.replicaCount) 1) (not .Values.leaderElection.enabled) -}}
{{- fail "Several replicas would all write: set leaderElection.enabled to true, or replicaCount to 1." -}}
{{- end -}}
{{- if and .Values.txtPrefix .Values.txtSuffix -}}
{{- fail "txtPrefix and txtSuffix exclude each other: set only one." -}}
{{- end -}}
{{- if and .Values.serviceMonitor.enabled (not .Values.service.enabled) -}}
{{- fail "A ServiceMonitor scrapes through the Service: set service.enabled to true." -}}
{{- end -}}
{{- if and (has "NodePort" .Values.allowExpose) (eq (toString .Values.rbac.nodes) "false") -}}
{{- fail "NodePort in allowExpose publishes the addresses of Nodes: remove it, or set rbac.nodes to true." -}}
{{- end -}}
{{- if eq $provider.name "embedded" -}}
{{- if .Values.dryRun }}{{ fail "A dry run would serve an empty zone: turn dryRun off, and preview with `poddns records`." }}{{ end -}}
{{- if ne .Values.policy "sync" }}{{ fail "An embedded zone is rebuilt from the cluster at each start: set policy to sync." }}{{ end -}}
{{- if ge (int $provider.embedded.drainSeconds) (int .Values.terminationGracePeriodSeconds) -}}
{{- fail "Set terminationGracePeriodSeconds higher than provider.embedded.drainSeconds." -}}
{{- end -}}
{{- end -}}
{{- if and (hasPrefix "azure" $provider.name) $provider.azure.workloadIdentityClientId $provider.azure.managedIdentityClientId -}}
{{- fail "Set only one of provider.azure.workloadIdentityClientId and provider.azure.managedIdentityClientId." -}}
{{- end -}}
{{- if eq $provider.name "zonefile" -}}
{{- if not $provider.zonefile.volume }}{{ fail "Set provider.zonefile.volume to the volume that holds the zone files." }}{{ end -}}
{{- end -}}
{{- if eq $provider.name "webhook" -}}
{{- with $provider.webhook.image -}}
{{- if and .repository (not (or .tag .digest)) }}{{ fail "Set provider.webhook.image.tag or provider.webhook.image.digest." }}{{ end -}}
{{- end -}}
{{- if not (or $provider.webhook.image.repository $provider.webhook.url) -}}
{{- fail "Set provider.webhook.image.repository to run a sidecar, or provider.webhook.url to use a webhook that runs elsewhere." -}}
{{- end -}}
{{- end -}}
{{- end -}}
