{{- if .Values.prometheusRule.enabled -}}
{{- /* The Prometheus Operator names a job after its Service. */ -}}
{{- $thisRelease := printf "job=%q,namespace=%q" (include "poddns.fullname" .) (include "poddns.namespace" .) -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "poddns.metadata" (dict "root" . "labels" .Values.prometheusRule.additionalLabels) }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "job=\"poddns\"" $thisRelease | fromYaml | toYaml | nindent 2 }}
{{- end }}
