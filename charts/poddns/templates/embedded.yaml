{{- if eq .Values.provider.name "embedded" -}}
{{- $name := include "poddns.embedded.name" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "poddns.metadata" (dict "root" . "name" $name) }}
data: {{- include "poddns.embedded.files" . | nindent 2 }}
---
{{- with .Values.provider.embedded.service }}
apiVersion: v1
kind: Service
{{ include "poddns.metadata" (dict "root" $ "name" $name "annotations" .annotations) }}
spec:
  selector: {{- include "poddns.selectorLabels" $ | nindent 4 }}
  ports:
    - { name: dns, port: 53, targetPort: 1053, protocol: UDP }
    - { name: dns-tcp, port: 53, targetPort: 1053, protocol: TCP }
  {{- /* Rate limits count by client address, which only the Local policy keeps. */}}
  {{- $defaults := eq .type "LoadBalancer" | ternary (dict "externalTrafficPolicy" "Local") dict }}
  {{- mergeOverwrite $defaults (.spec | default dict) (dict "type" .type) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
