name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  package:
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Name the image that this release runs through a hub
        run: |
          owner=$(tr '[:upper:]' '[:lower:]' <<<"$GITHUB_REPOSITORY")
          echo "HUBWRIGHT_RELEASED_IMAGE=ghcr.io/$owner:$GITHUB_REF_NAME" >>"$GITHUB_ENV"
      - run: .ci/package --target "$TARGET" --base-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases" dist
      - name: Install the package, and check its version and size
        run: |
          HUBWRIGHT_BASE_URL="file://$PWD/dist" HUBWRIGHT_INSTALL_DIR=trial sh dist/install.sh
          test "$(trial/hubwright version)" = "hubwright ${GITHUB_REF_NAME#v}"
          test "$(wc -c <trial/hubwright)" -le 16000000
      - name: Check that it is static
        if: runner.os == 'Linux'
        run: file trial/hubwright | grep -E 'static(ally|-pie) linked'
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist

  image:
    needs: [test, package]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      packages: write
    env:
      HELM: v4.2.0
      KUSTOMIZE: v5.7.1
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: "*-linux-musl"
          merge-multiple: true
      - name: Gather the programs
        run: |
          kustomize=https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2F$KUSTOMIZE
          curl -fsSLO "$kustomize/checksums.txt"
          for arch in amd64 arm64; do
            helm=helm-$HELM-linux-$arch.tar.gz
            curl -fsSL --remote-name-all "https://get.helm.sh/$helm" "https://get.helm.sh/$helm.sha256sum" \
              "$kustomize/kustomize_${KUSTOMIZE}_linux_$arch.tar.gz"
            sha256sum --check --ignore-missing "$helm.sha256sum" checksums.txt
            mkdir "$arch"
            tar -xzf "$helm" -C "$arch" --strip-components 1
            tar -xzf "kustomize_${KUSTOMIZE}_linux_$arch.tar.gz" -C "$arch"
            tar -xzf "hubwright-linux-$arch.tar.gz" -C "$arch"
          done
      - run: .ci/image layout amd64=amd64 arm64=arm64
      - env:
          TOKEN: ${{ github.token }}
        run: |
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          skopeo copy --all oci:layout "docker://ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME"

  publish:
    needs: [image]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: packages
      - name: Gather the files; install.sh is the same in every package
        run: |
          mkdir dist
          for package in packages/*; do cp "$package"/* dist; done
          cd dist
          sha256sum --check ./*.sha256
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: |
            dist/*.tar.gz
            dist/install.sh
      - env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: >-
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY"
          --verify-tag --generate-notes --prerelease="$PRERELEASE"
