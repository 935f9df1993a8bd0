{{/* What the chosen provider adds to the pod: volumes, mounts in poddns's container, sidecars, labels and annotations. */}}
{{- define "poddns.providerParts" -}}
{{- $provider := .Values.provider -}}
{{- if eq $provider.name "embedded" }}
volumes:
  - { name: bind-config, configMap: { name: {{ include "poddns.embedded.name" . | quote }} } }
  - { name: bind-data, emptyDir: { medium: Memory } }
mounts:
  - { name: bind-data, mountPath: /var/cache/bind, readOnly: true }
sidecars:
  - {{ include "poddns.embedded.container" . | fromYaml | toJson }}
annotations:
  checksum/bind: {{ include "poddns.embedded.files" . | sha256sum | quote }}
{{- with $provider.embedded.drainSeconds }}
lifecycle: { preStop: { exec: { command: [sleep, {{ int . | quote }}] } } }
{{- end }}

{{- else if eq $provider.name "zonefile" }}
volumes:
  - {{ merge (dict "name" "zones") $provider.zonefile.volume | toJson }}
mounts:
  - { name: zones, mountPath: /zones }

{{- else if and (eq $provider.name "google") $provider.google.credentialsSecret.name }}
volumes:
  - {{ include "poddns.secretFile" (list $provider.google.credentialsSecret "credentials.json") }}
mounts:
  - { name: credentials, mountPath: /var/run/secrets/google, readOnly: true }

{{- else if hasPrefix "azure" $provider.name }}
{{- if $provider.azure.configSecret.name }}
volumes:
  - {{ include "poddns.secretFile" (list $provider.azure.configSecret "azure.json") }}
mounts:
  - { name: credentials, mountPath: /etc/kubernetes, readOnly: true }
{{- end }}
{{- if $provider.azure.workloadIdentityClientId }}
labels: { azure.workload.identity/use: 'true' }
{{- end }}

{{- else if and (eq $provider.name "webhook") $provider.webhook.image.repository }}
{{- /* As a native sidecar, the webhook starts before poddns and outlives its last request. */}}
{{- with $provider.webhook }}
sidecars:
  - {{ include "poddns.fields" (dict
    "name" "webhook"
    "restartPolicy" "Always"
    "image" (include "poddns.image" (list .image ""))
    "imagePullPolicy" .image.pullPolicy
    "args" (include "poddns.webhookArgs" . | fromYamlArray)
    "env" .env
    "envFrom" .envFrom
    "volumeMounts" .extraVolumeMounts
    "resources" .resources
    "securityContext" (mergeOverwrite (deepCopy ($.Values.securityContext | default dict)) (.securityContext | default dict))
    "startupProbe" .startupProbe
    "livenessProbe" .livenessProbe
    "readinessProbe" .readinessProbe) | fromYaml | toJson }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes a list: a Secret's name and key, and a file name. It has no subPath, so a replaced Secret is seen. */}}
{{- define "poddns.secretFile" -}}
{{- $items := list (dict "key" (first .).key "path" (last .)) -}}
{{- dict "name" "credentials" "secret" (dict "secretName" (first .).name "items" $items) | toJson -}}
{{- end -}}
