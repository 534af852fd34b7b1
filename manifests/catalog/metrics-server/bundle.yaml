apiVersion: hubwright/v1
kind: Bundle
name: metrics-server
version: v0.9.0
description: The resource metrics API, for kubectl top and autoscalers
tested: on simulated nodes
namespace: kube-system
values:
  kubeletInsecureTls:
    description: Accept kubelets' self-signed certificates, as on kind, minikube and most kubeadm clusters
    type: boolean
    default: "{{ cluster.distribution in ['kind', 'minikube'] }}"
components:
  - name: metrics-server
    unless: {api: pods.metrics.k8s.io}
    archive: https://github.com/kubernetes-sigs/metrics-server/archive/refs/tags/v0.9.0.tar.gz
    files: [manifests/base/*.yaml, manifests/components/release/*.yaml, manifests/overlays/release/*.yaml]
    sha256: a54c1241ecb06b5983611a60e056482992d2ee3363363b0bc0c5ff296e8b7b83
    kustomize: manifests/overlays/release
    patches:
      - when: kubeletInsecureTls
        target: {kind: Deployment}
        merge:
          spec:
            template:
              spec:
                containers:
                  - name: metrics-server
                    args:
                      - --cert-dir=/tmp
                      - --secure-port=10250
                      - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
                      - --kubelet-use-node-status-port
                      - --metric-resolution=15s
                      - --kubelet-insecure-tls
