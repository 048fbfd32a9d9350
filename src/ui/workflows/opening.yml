
  %ID%:
    name: %TITLE%
%NEEDS%    if: ${{ !failure() && !cancelled()%CONDITION% }}
    environment: %ENVIRONMENT%
%CONCURRENCY%    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    env:
      STACK: %STACK%
      STEP: %STEP%
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/tforch
        with:
          source: ${{ vars.TFORCH_SOURCE }}
          role: ${{ vars.TFORCH_ROLE }}
          region: ${{ vars.TFORCH_REGION }}
