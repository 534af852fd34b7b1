apiVersion: hubwright/v1
kind: Bundle
name: ocm-argocd-agent
version: 0.28.1
description: For a hub, Argo CD with an agent on each cluster; needs a load balancer
tested: applied to a real hub; its programs have not run
namespace: argocd
requires:
  apis: [clustermanagementaddons.addon.open-cluster-management.io]
components:
  - name: argocd
    helm: {chart: argocd-agent-addon, repo: "https://open-cluster-management.io/helm-charts", version: 0.28.1, release: argocd-agent-addon}
    sha256: ec52c91134f568fa4279796effce42e1fc1c5cb6e2f5d956dfb85fd0a79fa2eb
    patches:
      # Every add-on in the namespace binds the same set.
      - target: {kind: ManagedClusterSetBinding}
        merge: {metadata: {annotations: {hubwright/shared: "true"}}}
