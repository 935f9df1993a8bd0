# A patch for Argo CD's ConfigMap: a Service is healthy once poddns has published it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  namespace: argocd
data:
  resource.customizations.health.Service: |
    local status = obj.status or {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "poddns/Published" then
        return { status = condition.status == "True" and "Healthy" or "Progressing", message = condition.message }
      end
    end
    if (obj.metadata.annotations or {})["poddns/hostname"] then
      return { status = "Progressing", message = "Waiting for poddns" }
    end
    -- This script replaces Argo CD's own check of every Service, so it must wait for balancers too.
    if obj.spec.type == "LoadBalancer" and #((status.loadBalancer or {}).ingress or {}) == 0 then
      return { status = "Progressing", message = "Waiting for a load balancer" }
    end
    return { status = "Healthy" }
