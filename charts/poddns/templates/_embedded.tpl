{{/* Everything that `provider.name: embedded` adds: BIND beside each replica, and the Service in front of them. */}}

{{- define "poddns.embedded.name" -}}
{{- include "poddns.fullname" . | trunc 59 | trimSuffix "-" }}-dns
{{- end -}}

{{/* The zones in canonical form, joined by commas. They go into named.conf, so only DNS names pass. */}}
{{- define "poddns.embedded.zones" -}}
{{- $zones := list -}}
{{- range .Values.provider.embedded.zones | default .Values.domainFilters -}}
{{- $zone := trim . | lower | trimPrefix "*" | trimPrefix "." | trimSuffix "." -}}
{{- if not (regexMatch `^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$` $zone) -}}
{{- fail (printf "%q is not a zone's name: give one such as pods.example.com, in ASCII, in provider.embedded.zones." .) -}}
{{- end -}}
{{- $zones = append $zones $zone -}}
{{- end -}}
{{- uniq $zones | join "," | required "Set domainFilters or provider.embedded.zones to the zone to serve, such as pods.example.com." -}}
{{- end -}}

{{- define "poddns.embedded.files" -}}
{{- $embedded := .Values.provider.embedded -}}
named.conf: |
  controls { };
  logging {
    channel container { stderr; print-time iso8601-utc; print-severity yes; };
    category default { container; };
    // poddns logs each change itself, and strangers must not be able to fill the log.
    {{- range list "update" "update-security" "xfer-out" "security" "query-errors" }}
    category {{ . }} { null; };
    {{- end }}
  };
  options {
    directory "/var/cache/bind";
    pid-file none;
    listen-on port 1053 { any; };
    listen-on-v6 port 1053 { any; };

    // BIND makes this key, local-ddns, at each start. Only this pod can read it.
    session-keyfile "/var/cache/bind/session.key";
    allow-transfer { key local-ddns; };

    recursion no;
    allow-query-cache { none; };
    dnssec-validation no;
    notify no;
    version none;
    hostname none;
    minimal-responses yes;
    minimal-any yes;
    tcp-clients 1000;
    {{- if $embedded.rateLimit.responsesPerSecond }}
    rate-limit {
      responses-per-second {{ int $embedded.rateLimit.responsesPerSecond }};
      // Past the limit each reply is empty and truncated, so a real resolver asks again over TCP.
      slip 1;
      {{- with $embedded.rateLimit.exemptClients }}
      exempt-clients { {{ join "; " . }}; };
      {{- end }}
    };
    {{- end }}

    // poddns checks names and limits the size of sets.
    check-names primary ignore;
    check-integrity no;
    max-records-per-type 0;
    max-journal-size 2m;
  };
  {{- range include "poddns.embedded.zones" . | splitList "," }}
  zone "{{ . }}" { type primary; file "{{ . }}.zone"; update-policy local; };
  {{- end }}
empty.zone: |
  ; poddns replaces both records before the replica is ready.
  @ 0 IN SOA unassigned.invalid. unassigned.invalid. 1 3600 600 86400 0
  @ 0 IN NS unassigned.invalid.
{{- end -}}

{{/*
As a native sidecar, BIND starts before poddns and stops after it. Its zones outlive a restart of its container, so
queries that are still on their way to this pod find every name.
*/}}
{{- define "poddns.embedded.container" -}}
{{- with .Values.provider.embedded -}}
name: bind
restartPolicy: Always
image: {{ include "poddns.image" (list .image "") | quote }}
imagePullPolicy: {{ .image.pullPolicy }}
command:
  - /bin/sh
  - -ec
  - |
    for zone in {{ include "poddns.embedded.zones" $ | replace "," " " }}; do
      [ -s "/var/cache/bind/$zone.zone" ] || cat /etc/bind/empty.zone > "/var/cache/bind/$zone.zone"
    done
    # BIND itself would report a bad configuration only to syslog.
    named-checkconf /etc/bind/named.conf || true
    exec /usr/sbin/named -f -n {{ int .threads }} -c /etc/bind/named.conf
ports:
  - { name: dns, containerPort: 1053, protocol: UDP }
  - { name: dns-tcp, containerPort: 1053, protocol: TCP }
volumeMounts:
  - { name: bind-config, mountPath: /etc/bind, readOnly: true }
  - { name: bind-data, mountPath: /var/cache/bind }
terminationMessagePolicy: FallbackToLogsOnError
startupProbe: { tcpSocket: { port: 1053 }, periodSeconds: 1, failureThreshold: 120 }
livenessProbe: { tcpSocket: { port: 1053 }, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 }
{{- /* It asks poddns, so that after a restart this container is not ready until poddns has checked the zones. */}}
readinessProbe: { httpGet: { path: /readyz, port: 7979 }, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 3 }
{{ include "poddns.fields" (dict "resources" .resources "securityContext" $.Values.securityContext) }}
{{- end -}}
{{- end -}}
