# shellcheck shell=bash
export ANTHROPIC_API_KEY=unused API_KEY=a-key-for-the-manual SSL_CERT_FILE=$WORLD/ca.pem

afterwards() {
  grep "GET /v1/models .*Bearer $API_KEY" "$WORLD/requests.log"
  local policy
  policy=$(sandfork network agent)
  [[ $policy == *pypi.org* && $policy == *'*.github.com:443'* && $policy == *gist.github.com* ]]
  [[ $policy != *registry.npmjs.org* ]]
}
