{# The steps that every job begins with. #}
{% macro prepare(history=true, credentials=true) -%}
      - uses: actions/checkout@v5
        with:
          {% if history %}
          fetch-depth: 0
          {% endif %}
          persist-credentials: false
      - uses: ./.github/actions/tforch
        with:
          source: ${{ vars.TFORCH_SOURCE }}
          {%- if credentials +%}
          role: ${{ vars.TFORCH_ROLE }}
          region: ${{ vars.TFORCH_REGION }}
          {%- endif %}
{% endmacro %}

{# For a job that signs in to the cloud. #}
{% macro runner() -%}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
{%- endmacro %}
