# Turns an issue that gets the label "callboard" into a pull request. Copy this file to .github/workflows/, and then:
# - Set the variable CALLBOARD_PACKAGE to where pip finds Callboard, such as git+URL@TAG.
# - Add the secret ANTHROPIC_API_KEY. For another agent program, change the install step and the secret.
# - Under Settings, Actions, General, allow GitHub Actions to create pull requests. A pull request that is opened with
#   the job's own token starts no other workflow, so add a token of your own as the secret CALLBOARD_TOKEN if CI must run.
# - Add steps that install whatever your project's check needs.
name: Callboard

on:
  issues:
    types: [labeled]

permissions: {}

concurrency:
  group: callboard-${{ github.event.issue.number }}-${{ github.event.label.name }}

jobs:
  resolve:
    if: github.event.label.name == 'callboard'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      issues: read
      pull-requests: write
    steps:
      # Someone who may only triage can set a label, and so can an issue template.
      - name: Require write access of whoever set the label
        env:
          GH_TOKEN: ${{ github.token }}
          SENDER: ${{ github.event.sender.login }}
        run: |
          access=$(gh api "repos/$GITHUB_REPOSITORY/collaborators/$SENDER/permission" --jq .permission)
          test "$access" = admin || test "$access" = write

      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false # or the token would lie in the repository's git settings

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install Callboard and the agent program
        env:
          PACKAGE: ${{ vars.CALLBOARD_PACKAGE }}
        run: |
          python -m pip install "${PACKAGE:?Set the variable CALLBOARD_PACKAGE}"
          npm install --global @anthropic-ai/claude-code

      - name: Resolve the issue
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ secrets.CALLBOARD_TOKEN || github.token }}
          ISSUE: ${{ github.event.issue.number }}
        run: |
          gh auth setup-git
          git config --global user.name "github-actions[bot]"
          git config --global user.email "41898282+github-actions[bot]@users.noreply.github.com"
          callboard run --issue "$ISSUE" --labelled callboard --solo --pr --budget 10
