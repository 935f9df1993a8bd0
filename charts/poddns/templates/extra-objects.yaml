{{- include "poddns.extraObjects" . }}
