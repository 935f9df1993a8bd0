{{- if .Values.serviceAccount.create -}}
{{- $annotations := deepCopy (.Values.serviceAccount.annotations | default dict) -}}
{{- if and (hasPrefix "azure" .Values.provider.name) .Values.provider.azure.workloadIdentityClientId -}}
{{- $_ := set $annotations "azure.workload.identity/client-id" .Values.provider.azure.workloadIdentityClientId -}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
{{ include "poddns.metadata" (dict
  "root" .
  "name" (include "poddns.serviceAccountName" .)
  "labels" .Values.serviceAccount.labels
  "annotations" $annotations) }}
{{- end }}
