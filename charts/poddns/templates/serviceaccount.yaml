{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
{{ include "poddns.metadata" (dict
  "root" .
  "name" (include "poddns.serviceAccountName" .)
  "labels" .Values.serviceAccount.labels
  "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
