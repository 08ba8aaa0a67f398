name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      full:
        description: Add the cases that compile for long (CLATTN_CI_FULL)
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}-${{ github.event_name }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ inputs.full && 360 || 60 }}
    container:
      image: debian:12 # the stages name its packages and its version of PoCL
      options: --privileged # the stage rusticl mounts folders with bubblewrap
    env:
      LANG: C.UTF-8
      CLATTN_CI_FULL: ${{ inputs.full && 1 || 0 }}
    steps:
      - name: Install Git
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # GitHub sets CI=true, so a skipped stage fails.
      - run: .ci/run
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: build/ci/logs
