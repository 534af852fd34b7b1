apiVersion: hubwright/v1
kind: Bundle
name: ocm-managed-serviceaccount
version: 0.10.0
description: For a hub, ServiceAccounts on its clusters, with their tokens kept on the hub
tested: with its own programs, built from source
namespace: open-cluster-management-addon
requires:
  apis: [clustermanagementaddons.addon.open-cluster-management.io]
components:
  - name: accounts
    helm: {chart: managed-serviceaccount, repo: "https://open-cluster-management.io/helm-charts", version: 0.10.0, release: managed-serviceaccount}
    sha256: ddd8b7da55667b534102397abd2e61988f9ead8a0e97b942731f869ed0b06dbf
    patches:
      # Every add-on in the namespace binds the same set.
      - target: {kind: ManagedClusterSetBinding}
        merge: {metadata: {annotations: {hubwright/shared: "true"}}}
images:
  args: [--agent-image-name]
