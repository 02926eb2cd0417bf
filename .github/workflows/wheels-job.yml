# One job of the Wheels matrix. A round that reaches its time limit hands on to the next.
name: Wheels job

on:
  workflow_call:
    inputs:
      job:
        description: One entry of `plan --github`, as JSON
        type: string
        required: true
    secrets:
      AZURE_STORAGE_CONNECTION_STRING:
        required: false
      AWS_ACCESS_KEY_ID:
        required: false
      AWS_SECRET_ACCESS_KEY:
        required: false
      REMOTE_HEADER:
        required: false

permissions: {}

env:
  NAME: ${{ fromJSON(inputs.job).name }}
  COMMITS: ${{ fromJSON(inputs.job).commits }}
  LEAVE: ${{ fromJSON(inputs.job).leave }}
  JAX_WHEELS_PROFILE: ${{ fromJSON(inputs.job).profile }}
  JAX_WHEELS_PYTHON: ${{ fromJSON(inputs.job).python }}
  JAX_WHEELS_CUDA: ${{ fromJSON(inputs.job).cuda }}
  JAX_WHEELS_JAX: ${{ fromJSON(inputs.job).jax }}
  JAX_WHEELS_DATE: ${{ fromJSON(inputs.job).date }}
  JAX_WHEELS_BUILD_TAG: ${{ fromJSON(inputs.job).build_tag }}
  JAX_WHEELS_JAX_TESTS: ${{ fromJSON(inputs.job).jax_tests }}
  JAX_WHEELS_TIME_LIMIT: ${{ fromJSON(inputs.job).time_limit }}
  AWS_ENDPOINT_URL: ${{ github.event_name != 'pull_request' && vars.AWS_ENDPOINT_URL || '' }}
  AWS_DEFAULT_REGION: ${{ github.event_name != 'pull_request' && vars.AWS_REGION || 'us-east-1' }}
  JAX_WHEELS_OUT: dist
  # A pull request gets no sign-in, index or remote cache.
  AZURE_CLIENT_ID: ${{ github.event_name != 'pull_request' && vars.AZURE_CLIENT_ID || '' }}
  AZURE_TENANT_ID: ${{ vars.AZURE_TENANT_ID }}
  JAX_WHEELS_INDEX_ACCOUNT_URL: ${{ github.event_name != 'pull_request' && vars.AZURE_ACCOUNT_URL || '' }}
  JAX_WHEELS_INDEX_CREDENTIAL: ${{ github.event_name != 'pull_request' && vars.AZURE_CLIENT_ID && 'azure-cli' || '' }}
  JAX_WHEELS_REMOTE_CACHE: ${{ github.event_name != 'pull_request' && vars.REMOTE_CACHE || '' }}
  JAX_WHEELS_SKIP_PUBLISHED: ${{ github.event_name != 'pull_request' }}

jobs:
  round-1:
    name: Round 1
    env:
      ROUND: 1
    runs-on: &runner ${{ fromJSON(inputs.job).runner }}
    timeout-minutes: &minutes ${{ fromJSON(inputs.job).job_minutes }}
    permissions: &permissions
      contents: read
      id-token: write # For Azure's OIDC sign-in, and to sign attestations.
      attestations: write # To store them.
    outputs: &outputs
      # Without this round's cache, the next would do the same hours of work again.
      more: ${{ steps.hand-on.outcome == 'success' && steps.build.outputs.more || '' }}
    steps: &steps
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"
      - run: python -m pip install nox
      - id: prepare
        run: nox -s cli -- actions prepare
      - run: nox -s doctor

      # A pattern may match nothing, as in the first round.
      - name: Take over the earlier rounds' cache
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: cache-${{ env.NAME }}@*
          merge-multiple: true
          path: ${{ steps.prepare.outputs.cache }}
      - name: Take over their wheels
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: wheels-${{ env.NAME }}@*
          path: ${{ runner.temp }}/artifacts
      - run: nox -s cli -- actions collect

      - if: env.AZURE_CLIENT_ID
        uses: azure/login@f5d393ae46f8fde4be8b75f32e3fc50e654ad0ca # v3.0.1
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - id: build
        name: Build, until the time limit
        run: nox -s cli -- actions round
        timeout-minutes: ${{ fromJSON(inputs.job).step_minutes }}
        env:
          AZURE_STORAGE_CONNECTION_STRING: ${{ secrets.AZURE_STORAGE_CONNECTION_STRING }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          JAX_WHEELS_REMOTE_HEADER: ${{ secrets.REMOTE_HEADER }}

      - name: Keep the finished wheels
        if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: wheels-${{ env.NAME }}@${{ env.ROUND }}.${{ github.run_attempt }}
          path: dist
          if-no-files-found: ignore
          compression-level: 0
          retention-days: 14
      - name: Keep the logs
        if: always() && steps.prepare.outputs.logs
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: logs-${{ env.NAME }}@${{ env.ROUND }}.${{ github.run_attempt }}
          path: ${{ steps.prepare.outputs.logs }}
          if-no-files-found: ignore
          retention-days: 14
      # GitHub offers attestations to private repositories only on its Enterprise plan.
      - name: Attest the new wheels
        if: >-
          !cancelled() && steps.build.outputs.built && github.event_name != 'pull_request' &&
          !github.event.repository.private
        uses: actions/attest-build-provenance@0f67c3f4856b2e3261c31976d6725780e5e4c373 # v4.1.1
        with:
          subject-path: ${{ steps.build.outputs.built }}
      - id: hand-on
        name: Hand the cache on
        if: ${{ !cancelled() && steps.build.outputs.added }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: cache-${{ env.NAME }}@${{ env.ROUND }}.${{ github.run_attempt }}
          path: ${{ steps.build.outputs.added }}
          compression-level: 1
          retention-days: 3

  round-2:
    name: Round 2
    needs: round-1
    if: ${{ !cancelled() && needs.round-1.outputs.more }}
    env:
      ROUND: 2
    runs-on: *runner
    timeout-minutes: *minutes
    permissions: *permissions
    outputs: *outputs
    steps: *steps

  round-3:
    name: Round 3
    needs: round-2
    if: ${{ !cancelled() && needs.round-2.outputs.more }}
    env:
      ROUND: 3
    runs-on: *runner
    timeout-minutes: *minutes
    permissions: *permissions
    outputs: *outputs
    steps: *steps

  round-4:
    name: Round 4
    needs: round-3
    if: ${{ !cancelled() && needs.round-3.outputs.more }}
    env:
      ROUND: 4
    runs-on: *runner
    timeout-minutes: *minutes
    permissions: *permissions
    outputs: *outputs
    steps: *steps

  round-5:
    name: Round 5
    needs: round-4
    if: ${{ !cancelled() && needs.round-4.outputs.more }}
    env:
      ROUND: 5
    runs-on: *runner
    timeout-minutes: *minutes
    permissions: *permissions
    outputs: *outputs
    steps: *steps

  round-6:
    name: Round 6
    needs: round-5
    if: ${{ !cancelled() && needs.round-5.outputs.more }}
    env:
      ROUND: 6
    runs-on: *runner
    timeout-minutes: *minutes
    permissions: *permissions
    outputs: *outputs
    steps: *steps
