{{- if .Values.rbac.create -}}
{{- $watched := include "poddns.watchedNamespaces" . | splitList "," | compact -}}
{{- $serviceRules := include "poddns.serviceRules" . -}}
{{- $clusterRules := include "poddns.clusterRules" . -}}

{{- if $watched -}}
{{- include "poddns.grant" (dict "root" . "rules" $clusterRules) -}}
{{- range $watched -}}
{{- include "poddns.grant" (dict "root" $ "namespace" . "rules" $serviceRules) -}}
{{- end -}}
{{- range .Values.gatewayNamespaces -}}
{{- include "poddns.grant" (dict "root" $ "namespace" . "suffix" "gateways" "rules" (include "poddns.gatewayRules" $)) -}}
{{- end -}}
{{- else -}}
{{- include "poddns.grant" (dict "root" . "rules" (print $serviceRules $clusterRules)) -}}
{{- end -}}

{{- include "poddns.grant" (dict "root" . "namespace" (include "poddns.namespace" .) "suffix" "dns" "rules" (include "poddns.nameServerRules" .)) -}}

{{- if include "poddns.electsLeader" . -}}
{{- include "poddns.grant" (dict "root" . "namespace" (include "poddns.namespace" .) "suffix" "lease" "rules" (include "poddns.leaseRules" .)) -}}
{{- end -}}
{{- end }}
