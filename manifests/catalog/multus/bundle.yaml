apiVersion: hubwright/v1
kind: Bundle
name: multus
version: v4.3.0
description: Gives pods further network interfaces, on top of a working pod network
tested: with its own programs, built from source
namespace: kube-system
values:
  confDir:
    description: Where nodes keep their CNI configuration
    default: "{{ '/var/lib/rancher/k3s/agent/etc/cni/net.d' if cluster.distribution == 'k3s' else '/etc/cni/net.d' }}"
  binDir:
    description: Where nodes keep their CNI plugins
    default: "{{ '/var/lib/rancher/k3s/data/cni' if cluster.distribution == 'k3s' else '/opt/cni/bin' }}"
components:
  - name: multus
    # The thin plugin: the thick one's daemon is limited to 50Mi.
    url: https://raw.githubusercontent.com/k8snetworkplumbingwg/multus-cni/v4.3.0/deployments/multus-daemonset.yml
    sha256: 290c502f3923864392f0bd7dd5f03e23262565853100c0ebfd7b35cc79ec565a
    patches:
      - target: {kind: DaemonSet}
        # Even the release's own file names a moving tag.
        replace: {"multus-cni:snapshot": "multus-cni:v4.3.0"}
        merge:
          spec:
            template:
              spec:
                containers:
                  - name: kube-multus
                    args:
                      - --multus-conf-file=auto
                      # Left behind, its configuration would keep every new pod on the node from starting.
                      - --cleanup-config-on-exit=true
                      - --multus-autoconfig-dir=/host/etc/cni/net.d
                      - --cni-conf-dir=/host/etc/cni/net.d
                      - --multus-kubeconfig-file-host={{ confDir }}/multus.d/multus.kubeconfig
                volumes:
                  - {name: cni, hostPath: {path: "{{ confDir }}"}}
                  - {name: cnibin, hostPath: {path: "{{ binDir }}"}}
