# Written by `tforch ci github --setup`, for .github/actions/tforch/action.yml. Adapt it: pin the engine's version,
# since a window is pinned to that, and sign in to your own cloud.
name: Set up tforch
description: Installs tforch and the engine, and signs in with the role of the job's environment.

inputs:
  source:
    description: The URL of tforch's git repository.
    required: true
  role:
    description: The role to assume. A job that needs no credentials has none.
    default: ""
  region:
    description: The region of the journal and the states.
    default: ""

runs:
  using: composite
  steps:
    - id: cache
      uses: actions/cache@v4
      with:
        path: ~/.cargo/bin/tforch
        key: tforch-<< version | safe >>-${{ runner.os }}-${{ runner.arch }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        SOURCE: ${{ inputs.source }}
      run: cargo install --locked --git "$SOURCE" --tag v<< version | safe >> tforch
    # The wrapper would keep signals from the engine.
    {% for engine in engines %}
    - uses: << ("opentofu/setup-opentofu@v1" if engine == "tofu" else "hashicorp/setup-terraform@v3") | safe >>
      with:
        << engine | safe >>_wrapper: false
    {% endfor %}
    - if: inputs.role != ''
      uses: aws-actions/configure-aws-credentials@v5
      with:
        role-to-assume: ${{ inputs.role }}
        aws-region: ${{ inputs.region }}
        # It must outlast the longest apply, which otherwise can save neither its state nor its records.
        role-duration-seconds: 3600
