{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "poddns.metadata" (dict "root" . "labels" .Values.serviceMonitor.additionalLabels) }}
spec:
  selector:
    matchLabels: {{- include "poddns.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      {{- with include "poddns.fields" (pick .Values.serviceMonitor "interval" "relabelings" "metricRelabelings") }}
      {{- nindent 6 . }}
      {{- end }}
{{- end }}
