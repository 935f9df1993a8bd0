{{/* Takes a list: an API group, a resource, and verbs with spaces between them. */}}
{{- define "poddns.rule" }}
- apiGroups: [{{ index . 0 | quote }}]
  resources: [{{ index . 1 }}]
  verbs: [{{ index . 2 | replace " " ", " }}]
{{- end -}}

{{/* The rules for each namespace whose Services are published. */}}
{{- define "poddns.serviceRules" -}}
{{- $exposed := .Values.allowExpose | default list -}}
{{- $writes := .Values.dryRun | ternary "" " create patch delete" -}}
{{- include "poddns.rule" (list "" "services" (print "get list watch" (without $exposed "EndpointSlice" | empty | ternary "" $writes))) -}}
{{- include "poddns.rule" (list "discovery.k8s.io" "endpointslices" (print "list watch" (empty $exposed | ternary "" $writes))) -}}
{{- include "poddns.rule" (list "" "pods" (or (not .Values.annotatePods) .Values.dryRun | ternary "list watch" "list watch patch")) -}}
{{- if not .Values.dryRun -}}
{{- include "poddns.rule" (list "" "events" "create") -}}
{{- /* After `helm upgrade --reuse-values`, a value that the old chart lacked is missing. */ -}}
{{- if ne (toString .Values.rbac.serviceStatus) "false" }}{{ include "poddns.rule" (list "" "services/status" "patch") }}{{ end -}}
{{- if .Values.rbac.readinessGates }}{{ include "poddns.rule" (list "" "pods/status" "patch") }}{{ end -}}
{{- end -}}
{{- if or (has "LoadBalancer" $exposed) (has "NodePort" $exposed) -}}
{{- include "poddns.rule" (list "apps" "statefulsets" "list watch") -}}
{{- end -}}
{{- if has "Ingress" $exposed -}}
{{- include "poddns.rule" (list "networking.k8s.io" "ingresses" (print "list watch" $writes)) -}}
{{- end -}}
{{- range $kind := list "HTTPRoute" "TLSRoute" -}}
{{- if has $kind $exposed -}}
{{- include "poddns.rule" (list "gateway.networking.k8s.io" (printf "%ss" (lower $kind)) (print "list watch" $writes)) -}}
{{- end -}}
{{- end -}}
{{- include "poddns.gatewayRules" . -}}
{{- with .Values.rbac.additionalPermissions }}{{ toYaml . | nindent 0 }}{{ end -}}
{{- end -}}

{{- define "poddns.gatewayRules" -}}
{{- if or (has "HTTPRoute" .Values.allowExpose) (has "TLSRoute" .Values.allowExpose) -}}
{{- include "poddns.rule" (list "gateway.networking.k8s.io" "gateways" "list watch") -}}
{{- end -}}
{{- end -}}

{{/* The rules for objects that are in no namespace. */}}
{{- define "poddns.clusterRules" -}}
{{- $nodes := .Values.rbac.nodes -}}
{{- if kindIs "invalid" $nodes -}}
{{- $nodes = or (not (include "poddns.watchedNamespaces" .)) (has "NodePort" .Values.allowExpose) -}}
{{- end -}}
{{- if $nodes }}{{ include "poddns.rule" (list "" "nodes" "list watch") }}{{ end -}}
{{- if not .Values.clusterId -}}
{{- include "poddns.rule" (list "" "namespaces" "get") }}
  resourceNames: [kube-system]
{{- end -}}
{{- end -}}

{{- define "poddns.leaseRules" -}}
{{- include "poddns.rule" (list "coordination.k8s.io" "leases" "create") -}}
{{- include "poddns.rule" (list "coordination.k8s.io" "leases" "get watch update") -}}
{{- /* poddns respells any other owner id to name its Lease. */ -}}
{{- if regexMatch "^[a-z0-9]([a-z0-9-]{0,40}[a-z0-9])?$" (include "poddns.ownerId" .) }}
  resourceNames: [poddns-{{ include "poddns.ownerId" . }}]
{{- end -}}
{{- end -}}

{{/* A namespaced release may not read its own namespace otherwise, and the name server's address is in this Service. */}}
{{- define "poddns.nameServerRules" -}}
{{- if and (eq .Values.provider.name "embedded") (include "poddns.watchedNamespaces" .) (not .Values.provider.embedded.addresses) -}}
{{- include "poddns.rule" (list "" "services" "list watch") }}
  resourceNames: [{{ include "poddns.embedded.name" . }}]
{{- end -}}
{{- end -}}

{{/* A role and its binding, unless it has no rules. Takes a dict: root, rules, and optionally namespace and suffix. */}}
{{- define "poddns.grant" -}}
{{- if .rules -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" -}}
{{- $home := include "poddns.namespace" .root -}}
{{- /* Releases of one name in two namespaces must not share a role. */ -}}
{{- $name := list $home (include "poddns.fullname" .root) .suffix | compact | join ":" -}}
{{- $labels := include "poddns.labels" (list .root dict) | fromYaml -}}
{{- $metadata := include "poddns.fields" (dict "name" $name "namespace" .namespace "labels" $labels) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- $metadata | nindent 2 }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "poddns.serviceAccountName" .root | quote }}
    namespace: {{ $home | quote }}
{{- end -}}
{{- end -}}
