#!/usr/bin/env bash
set -euo pipefail

if [[ -z $HUBWRIGHT_BASE_URL && -n $ACTION_REPOSITORY ]]; then
  export HUBWRIGHT_BASE_URL=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases
fi
export HUBWRIGHT_INSTALL_DIR=$RUNNER_TEMP/hubwright
PATH=$HUBWRIGHT_INSTALL_DIR:$PATH sh "$(dirname "$0")/../../../install.sh"
echo "$HUBWRIGHT_INSTALL_DIR" >>"$GITHUB_PATH"
