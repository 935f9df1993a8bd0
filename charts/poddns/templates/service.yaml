{{- if .Values.service.enabled -}}
apiVersion: v1
kind: Service
{{ include "poddns.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  selector: {{- include "poddns.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ int .Values.service.port }}
      targetPort: http
{{- end }}
