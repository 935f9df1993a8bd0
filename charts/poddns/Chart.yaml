apiVersion: v2
name: poddns
description: Real DNS names for every pod behind a headless Kubernetes Service
type: application
version: 0.1.0
appVersion: '0.1.0'
# The embedded name server and a webhook run as native sidecars.
kubeVersion: '>=1.29.0-0'
keywords: [dns, headless-service, statefulset]
annotations:
  artifacthub.io/license: Apache-2.0
