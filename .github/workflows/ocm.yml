name: OCM on kind

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  two-clusters:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: ./.github/actions/setup
      - run: |
          kind create cluster --name hub --wait 3m
          kind create cluster --name edge --wait 3m
      - name: Make a hub and join a cluster to it
        run: |
          hubwright init --wait --context kind-hub --output-join-command-file join.sh >/dev/null
          sh -c "$(cat join.sh) --context kind-edge --force-internal-endpoint-lookup" join edge
          hubwright accept --clusters edge --wait --context kind-hub
      - name: Send it some work
        run: |
          kubectl create --context kind-hub --filename - <<'WORK'
          apiVersion: work.open-cluster-management.io/v1
          kind: ManifestWork
          metadata: {name: greeting, namespace: edge}
          spec:
            workload:
              manifests:
                - {apiVersion: v1, kind: ConfigMap, metadata: {name: greeting, namespace: default}}
          WORK
          kubectl wait manifestwork/greeting --for condition=Available --timeout 3m --namespace edge --context kind-hub
          kubectl get configmap greeting --context kind-edge
      - name: Take it all away
        run: |
          kubectl delete manifestwork/greeting --timeout 3m --namespace edge --context kind-hub
          hubwright unjoin --cluster-name edge --context kind-edge
          kubectl delete managedcluster/edge --timeout 3m --context kind-hub
          hubwright clean --context kind-hub
      - if: failure()
        run: |
          for context in kind-hub kind-edge; do
            kubectl get pods --all-namespaces --context "$context" || true
            hubwright why --namespace open-cluster-management --context "$context" || true
          done
