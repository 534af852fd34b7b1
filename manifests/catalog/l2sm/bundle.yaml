apiVersion: hubwright/v1
kind: Bundle
name: l2sm
version: v1.2.13
description: L2S-M, link-layer networks between pods; needs an amd64 node
tested: on simulated nodes
namespace: kube-system
timeout: 15m
values:
  variant: {description: "The release, or the older build that CODECO uses", default: release, choices: [release, codeco]}
components:
  - name: certificates
    use: cert-manager
    unless: {api: certificates.cert-manager.io}
  - name: interfaces
    use: multus
    unless: {api: network-attachment-definitions.k8s.cni.cncf.io}
  - name: l2sm
    when: variant == 'release'
    needs: [certificates, interfaces]
    url: https://raw.githubusercontent.com/Networks-it-uc3m/L2S-M/v1.2.13/deployments/l2sm-deployment.yaml
    sha256: 28d1ab5078efa7771d843b80779ac56b604ce1d6b99255517ecfb36e5d3edb92
  - name: l2sm-codeco
    when: variant == 'codeco'
    needs: [certificates, interfaces]
    url: https://raw.githubusercontent.com/Networks-it-uc3m/L2S-M/6c9958a0e86cfee5f350ca6a5b1bfdb062ce2096/deployments/l2sm-deployment.yaml
    sha256: 455129b9736f39a561c62b4e146e189afc2a074a4784f73ec3aca133d7afb9d5
    patches:
      # Upstream selects a node that was labelled by hand. The other pods of this build need amd64.
      - target: {kind: Deployment, name: l2sm-operator}
        merge: {spec: {template: {spec: {nodeSelector: {dedicated: null, kubernetes.io/arch: amd64}}}}}
notes: |
  Each node also needs the host-device CNI plugin and packet forwarding, which an installer cannot check.
