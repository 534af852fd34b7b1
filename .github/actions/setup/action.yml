name: Set up hubwright
description: Installs hubwright on a Linux or macOS runner and puts it on PATH.

inputs:
  version:
    description: A release, such as 0.1.0.
    default: latest
  base-url:
    description: >-
      Where releases are. The default is this action's own repository. When the action is used from a local
      checkout, there is none, and the checkout is built with cargo.
    default: ""

runs:
  using: composite
  steps:
    - shell: bash
      env:
        HUBWRIGHT_VERSION: ${{ inputs.version }}
        HUBWRIGHT_BASE_URL: ${{ inputs.base-url }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/setup.sh"
