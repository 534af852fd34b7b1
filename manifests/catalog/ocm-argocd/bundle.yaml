apiVersion: hubwright/v1
kind: Bundle
name: ocm-argocd
version: 0.28.1
description: For a hub with Argo CD, lets its clusters pull their Applications
tested: applied to a real hub; its programs have not run
namespace: argocd
requires:
  apis: [clustermanagementaddons.addon.open-cluster-management.io]
components:
  - name: argocd
    helm: {chart: argocd-pull-integration, repo: "https://open-cluster-management.io/helm-charts", version: 0.28.1, release: argocd-pull-integration}
    sha256: 1e1ccee27f52aa6f1717167c4f17edf2049910e8488eb10845373cbd95f87e5e
    patches:
      # Every add-on in the namespace binds the same set.
      - target: {kind: ManagedClusterSetBinding}
        merge: {metadata: {annotations: {hubwright/shared: "true"}}}
