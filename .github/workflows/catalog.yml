name: Catalog

# Installs each entry from its real sources, with its real programs.
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v4
        with:
          name: hubwright
          path: target/release/hubwright

  install:
    needs: build
    name: ${{ matrix.entry }}
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    strategy:
      fail-fast: false
      matrix:
        include:
          - {entry: cert-manager}
          - {entry: codeco, plugins: true}
          - {entry: flannel, plugins: true, withoutNetwork: true}
          - {entry: kepler}
          - {entry: kepler-operator}
          - {entry: kots, flags: --set password=only-for-this-job}
          - {entry: kube-prometheus}
          - {entry: kubevirt-hco, flags: --set emulation=true}
          - {entry: l2sm, plugins: true}
          - {entry: local-path}
          - {entry: metrics-server}
          - {entry: multus}
          - {entry: ocm-argocd, hub: true, argocd: true}
          - {entry: ocm-argocd-agent, hub: true}
          - {entry: ocm-cluster-proxy, hub: true}
          - {entry: ocm-governance-policy-framework, hub: true}
          - {entry: ocm-managed-serviceaccount, hub: true}
          - {entry: prometheus-crds}
    env:
      ENTRY: ${{ matrix.entry }}
      FLAGS: ${{ matrix.flags }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: hubwright
      - run: sudo install hubwright /usr/local/bin/
      - name: Start a cluster
        env:
          WITHOUT_NETWORK: ${{ matrix.withoutNetwork || false }}
        run: |
          sudo modprobe br_netfilter
          printf 'kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnetworking: {disableDefaultCNI: %s}\n' \
            "$WITHOUT_NETWORK" | kind create cluster --config - --image kindest/node:v1.34.0
          [ "$WITHOUT_NETWORK" = true ] || kubectl wait --for=condition=Ready nodes --all --timeout 3m
      - name: Add the CNI plugins that kind leaves out
        if: matrix.plugins
        run: |
          curl -fsSL https://github.com/containernetworking/plugins/releases/download/v1.7.1/cni-plugins-linux-amd64-v1.7.1.tgz |
            docker exec -i kind-control-plane tar -xzC /opt/cni/bin ./bridge ./host-device
      - name: Remove kind's own provisioner
        if: matrix.entry == 'local-path'
        run: kubectl delete namespace/local-path-storage clusterrolebinding/local-path-provisioner-bind
      - if: matrix.hub
        run: hubwright init --wait >/dev/null
      - if: matrix.argocd
        run: hubwright install https://raw.githubusercontent.com/argoproj/argo-cd/v3.5.1/manifests/install.yaml --name argocd -n argocd
      - run: |
          read -ra flags <<<"$FLAGS"
          hubwright install "$ENTRY" "${flags[@]}"
      - run: hubwright diff "$ENTRY" --exit-code
      - run: hubwright uninstall "$ENTRY" --purge --yes
      - if: failure()
        run: hubwright status "$ENTRY"
