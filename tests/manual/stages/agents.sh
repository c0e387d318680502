# shellcheck shell=bash
sandfork create --name chat-17
write script.toml '[[reply]]' 'say = "Tried."'
write skills/guide.md 'Always run the tests.'
write configs/no-web.json '{"permissions": {"deny": ["WebFetch"]}}'
write experiments/no-web.toml '[agent]' 'kind = "codex"'
export MEM_KEY=unused CHAT_KEY=unused GATEWAY_KEY=unused

afterwards() { [[ $(jq -r .verdict .sandfork/runs/*/*/*/*/result.json | uniq -c) == *' 4 passed' ]]; }
