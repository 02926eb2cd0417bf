# Runs the Wheels workflow each night. It stands alone because GitHub switches off a workflow that
# has a schedule, in a fork and after 60 idle days, and with it all of that workflow's triggers.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"

permissions: {}

concurrency:
  group: nightly

jobs:
  wheels:
    name: Wheels
    permissions:
      contents: read
      id-token: write # For Azure's OIDC sign-in, and to sign attestations.
      attestations: write # To store them.
    # actionlint does not know the `$/` that zizmor prefers.
    uses: ./.github/workflows/wheels.yml # zizmor: ignore[self-repository]
    secrets:
      AZURE_STORAGE_CONNECTION_STRING: ${{ secrets.AZURE_STORAGE_CONNECTION_STRING }}
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      REMOTE_HEADER: ${{ secrets.REMOTE_HEADER }}
