apiVersion: hubwright/v1
kind: Bundle
name: ocm-cluster-proxy
version: 0.11.0
description: For a hub, tunnels to the API servers of its clusters
tested: with its own programs, built from source
namespace: open-cluster-management-addon
requires:
  apis: [clustermanagementaddons.addon.open-cluster-management.io]
components:
  - name: proxy
    helm: {chart: cluster-proxy, repo: "https://open-cluster-management.io/helm-charts", version: 0.11.0, release: cluster-proxy}
    sha256: 571555173200be9a5851973f9bf171e2b2960481bd82e4f8edcbf4acdb7cd098
    patches:
      # Every add-on in the namespace binds the same set.
      - target: {kind: ManagedClusterSetBinding}
        merge: {metadata: {annotations: {hubwright/shared: "true"}}}
images:
  args: [--agent-image-name]
  fields: {ManagedProxyConfiguration: [spec.proxyServer.image, spec.proxyAgent.image]}
notes: |
  Its agent goes to every cluster. To see which tunnels are up:
    hubwright proxy health
