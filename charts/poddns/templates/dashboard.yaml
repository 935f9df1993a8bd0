{{- if .Values.grafanaDashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "poddns.metadata" (dict
  "root" .
  "name" (printf "%s-dashboard" (include "poddns.fullname" .))
  "labels" .Values.grafanaDashboard.labels
  "annotations" .Values.grafanaDashboard.annotations) }}
data: {{- dict "poddns.json" (.Files.Get "files/dashboard.json") | toYaml | nindent 2 }}
{{- end }}
