{{/*
The container's environment. Flags are set as PODDNS_<FLAG> rather than as arguments, so that
`kubectl exec ... -- poddns check` sees the controller's own settings.
*/}}
{{- define "poddns.env" -}}
{{- $v := .Values -}}
{{- $flags := dict
  "provider" $v.provider.name
  "txt-owner-id" (include "poddns.ownerId" .)
  "domain-filter" $v.domainFilters
  "exclude-domains" $v.excludeDomains
  "zone-id-filter" $v.zoneIdFilters
  "zone-visibility" $v.zoneVisibility
  "policy" $v.policy
  "dry-run" $v.dryRun
  "namespace" (include "poddns.watchedNamespaces" .)
  "namespace-domains" $v.namespaceDomains
  "label-filter" $v.labelFilter
  "annotation-filter" $v.annotationFilter
  "annotation-prefix" $v.annotationPrefix
  "fqdn-template" $v.fqdnTemplate
  "cluster-name" $v.clusterName
  "cluster-id" $v.clusterId
  "ttl" $v.ttl
  "linger" $v.linger
  "max-values" $v.maxValues
  "max-records" $v.maxRecords
  "create-ptr" $v.createPtr
  "interval" $v.interval
  "publish-host-ip" $v.publishHostIP
  "always-publish-not-ready-addresses" $v.alwaysPublishNotReadyAddresses
  "prune" $v.prune
  "txt-prefix" $v.txtPrefix
  "txt-suffix" $v.txtSuffix
  "txt-wildcard-replacement" $v.txtWildcardReplacement
  "migrate-from-txt-owner" $v.migrateFromTxtOwner
  "resolver" $v.resolver
  "resolve-domains" $v.resolveDomains
  "allow-expose" $v.allowExpose
  "expose-max-pods" $v.exposeMaxPods
  "expose-annotation-prefixes" $v.exposeAnnotationPrefixes
  "allow-annotate-pods" $v.annotatePods
  "log-level" $v.logLevel
  "log-format" $v.logFormat
  "metrics-address" ":7979" -}}
{{- if include "poddns.electsLeader" . -}}
{{- $flags = merge $flags (dict "leader-elect" true "leader-elect-namespace" (include "poddns.namespace" .)) -}}
{{- end -}}

{{- $secrets := dict -}}
{{- if has $v.provider.name (list "route53" "aws") -}}
{{- $flags = merge $flags (dict "aws-zone-type" $v.provider.aws.zoneType "aws-assume-role" $v.provider.aws.assumeRole) -}}
{{- else if eq $v.provider.name "embedded" -}}
{{- with $v.provider.embedded -}}
{{- $flags = merge $flags (dict
  "embedded-zone" (include "poddns.embedded.zones" $)
  "embedded-name-server" .nameServers
  "embedded-address" .addresses
  "embedded-service" (printf "%s/%s" (include "poddns.namespace" $) (include "poddns.embedded.name" $))
  "embedded-hostmaster" .hostmaster
  "embedded-negative-ttl" $v.ttl) -}}
{{- end -}}
{{- else if eq $v.provider.name "google" -}}
{{- $flags = merge $flags (dict "google-project" $v.provider.google.project "google-zone-visibility" $v.provider.google.zoneVisibility) -}}
{{- else if hasPrefix "azure" $v.provider.name -}}
{{- with $v.provider.azure -}}
{{- $flags = merge $flags (dict
  "azure-subscription-id" .subscriptionId
  "azure-resource-group" .resourceGroup
  "azure-user-assigned-identity-client-id" .managedIdentityClientId) -}}
{{- end -}}
{{- else if eq $v.provider.name "cloudflare" -}}
{{- $secrets = dict "cloudflare-api-token" $v.provider.cloudflare.apiTokenSecret -}}
{{- else if eq $v.provider.name "rfc2136" -}}
{{- with $v.provider.rfc2136 -}}
{{- $flags = merge $flags (dict
  "rfc2136-host" .host
  "rfc2136-port" .port
  "rfc2136-zone" .zones
  "rfc2136-tsig-keyname" .tsigKeyName
  "rfc2136-tsig-secret-alg" .tsigAlgorithm) -}}
{{- $secrets = dict "rfc2136-tsig-secret" .tsigSecret -}}
{{- end -}}
{{- else if eq $v.provider.name "webhook" -}}
{{- $_ := set $flags "webhook-provider-url" $v.provider.webhook.url -}}
{{- else if eq $v.provider.name "zonefile" -}}
{{- $_ := set $flags "zonefile-dir" "/zones" -}}
{{- end -}}

{{- $sources := dict -}}
{{- range $flag, $value := $flags -}}
{{- if or (kindIs "float64" $value) (kindIs "int64" $value) -}}
{{- /* Zero is a setting, and a large number must not be printed with an exponent. */ -}}
{{- $_ := set $sources $flag (dict "value" (int64 $value | toString)) -}}
{{- else if $value -}}
{{- $_ := set $sources $flag (dict "value" (join "," $value)) -}}
{{- end -}}
{{- end -}}
{{- range $flag, $secret := $secrets -}}
{{- if $secret.name }}{{ $_ := set $sources $flag (dict "valueFrom" (dict "secretKeyRef" $secret)) }}{{ end -}}
{{- end -}}

{{- $overridden := dict -}}
{{- range $v.env }}{{ $_ := set $overridden .name true }}{{ end -}}
{{- $env := list -}}
{{- range $flag, $source := $sources -}}
{{- $name := printf "PODDNS_%s" ($flag | upper | replace "-" "_") -}}
{{- if not (hasKey $overridden $name) }}{{ $env = append $env (set $source "name" $name) }}{{ end -}}
{{- end -}}
{{- if and (eq $v.provider.name "google") $v.provider.google.credentialsSecret.name (not $overridden.GOOGLE_APPLICATION_CREDENTIALS) -}}
{{- $env = append $env (dict "name" "GOOGLE_APPLICATION_CREDENTIALS" "value" "/var/run/secrets/google/credentials.json") -}}
{{- end -}}
{{- concat $env ($v.env | default list) | toYaml -}}
{{- end -}}
