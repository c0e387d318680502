// Railway: GraphQL for sandboxes and commands, and a WebSocket for files. On the WebSocket,
// requests and replies are JSON, and content is binary.
#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "api/values/destination.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/http/websocket.hpp"
#include "base/json/json.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "remote/core/api_client.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/hosted/hosted.hpp"

namespace sandfork::remote {
namespace {

/// Railway keeps no labels, so the tag is a variable in the sandbox.
constexpr const char* kTagVariable = "SANDFORK_TAG";
/// No plan allows a longer idle time.
constexpr auto kLongestIdleTime = 120min;
/// How far this machine's clock may be from Railway's.
constexpr auto kClockError = 3min;
constexpr std::size_t kLargestFile = std::size_t{4} << 20U;
constexpr int kOk = 200;

struct GraphQlOperation {
  const char* document;
  bool is_repeatable = true;
  std::chrono::seconds limit = 60s;
};

constexpr GraphQlOperation kCreate{
    "mutation($input: SandboxCreateInput!) { sandboxCreate(input: $input) { id } }", false, 2min};
constexpr GraphQlOperation kGet{
    "query($environmentId: String!, $id: String!) {"
    " sandbox(environmentId: $environmentId, id: $id) { status } }"};
constexpr GraphQlOperation kList{
    "query($environmentId: String!, $after: String) {"
    " sandboxes(environmentId: $environmentId, active: true, first: 100, after: $after) {"
    " edges { node { id status createdAt networkIsolation } }"
    " pageInfo { hasNextPage endCursor } } }"};
constexpr GraphQlOperation kDestroy{
    "mutation($environmentId: String!, $id: String!) {"
    " sandboxDestroy(environmentId: $environmentId, id: $id) { id } }"};
/// This operation is not repeated here, because its callers repeat it.
constexpr GraphQlOperation kExecute{
    "mutation($environmentId: String!, $id: String!, $command: String!) {"
    " sandboxExec(environmentId: $environmentId, id: $id, command: $command, timeoutSec: 45) {"
    " exitCode stdout stderr timedOut } }",
    false};
constexpr GraphQlOperation kCreateCheckpoint{
    "mutation($environmentId: String!, $sandboxId: String!, $name: String!) {"
    " sandboxCheckpointCreate(environmentId: $environmentId, sandboxId: $sandboxId, name: $name) {"
    " key } }",
    false, 10min};
constexpr GraphQlOperation kDeleteCheckpoint{
    "mutation($environmentId: String!, $id: ID!) {"
    " sandboxCheckpointDelete(environmentId: $environmentId, id: $id) }"};
constexpr GraphQlOperation kMakeToken{
    "mutation($input: ShellTokenInput!) { generateShellToken(input: $input) }"};

/// Railway's errors have no code, so their text decides. The first phrase that matches counts.
ErrorCode code_for(const std::string& message) {
  using enum ErrorCode;
  constexpr auto kPhrases =
      std::to_array<std::pair<std::string_view, ErrorCode>>({{"not authorized", authentication},
                                                             {"rate limit", rate_limited},
                                                             {"not found", not_found},
                                                             {"not running", conflict},
                                                             {"must ", invalid_input},
                                                             {"invalid", invalid_input},
                                                             {"limit", exhausted},
                                                             {"maximum", exhausted}});
  const std::string words = lower_case(message);
  for (const auto& [phrase, code] : kPhrases) {
    if (words.find(phrase) != std::string::npos) return code;
  }
  return unavailable;
}

State state_of(const Json& sandbox) {
  const Json status = sandbox["status"];
  if (sandbox.is_null() || status == "FAILED" || status == "DESTROYING" || status == "DESTROYED")
    return State::gone;
  return status == "RUNNING" ? State::running : State::changing;
}

Headers credentials_in(const Variables& variables) {
  const std::string token = variables["RAILWAY_TOKEN"];
  if (variables.is_set_as("RAILWAY_TOKEN")) return {{"Project-Access-Token", token}};
  return {{"Authorization", "Bearer " + token}};
}

/// Returns the part of a URL before its path.
std::string origin_of(const std::string& url) {
  return url.substr(0, url.find('/', url.find("//") + 2));
}

std::string files_url_in(const Variables& variables) {
  constexpr std::string_view kExecPath = "/ws/exec";
  constexpr std::string_view kApiLabel = "backboard.";
  const std::string given = variables["RAILWAY_TCP_PROXY_WS_ENDPOINT"];
  if (given.ends_with(kExecPath))
    return given.substr(0, given.size() - kExecPath.size()) + "/ws/files";
  if (!given.empty()) return origin_of(given) + "/ws/files";
  const std::string api = origin_of(variables["RAILWAY_GRAPHQL_ENDPOINT"]);
  std::string_view host = split_port(std::string_view(api).substr(api.find("//") + 2)).host;
  if (host.starts_with(kApiLabel)) host.remove_prefix(kApiLabel.size());
  return "wss://ssh." + std::string(host) + ":2226/ws/files";
}

constexpr std::uint16_t kRequestId = 1;
constexpr std::size_t kLongestPiece = std::size_t{64} << 10U;

constexpr std::uint16_t kLastRead = 2;
constexpr std::uint16_t kWritten = 3;
constexpr std::uint16_t kLastWritten = 4;

/// The header of each piece of a file's content, in network byte order.
struct PieceHeader {
  std::uint16_t request = 0;
  std::uint16_t kind = 0;
  std::uint32_t sequence = 0;
  std::uint32_t length = 0;
};

void send_request(http::WebSocket& socket, const std::string& type, const Json& data) {
  const Json request =
      Json::object({{"type", type}, {"id", std::to_string(kRequestId)}, {"data", data}});
  socket.send({true, request.dump()});
}

/// Returns the type of a reply to our request, or an empty string. Throws the reply's error.
std::string type_of_reply(const http::WebSocket::Message& message) {
  if (!message.is_text) return "";
  const Json reply = Json::parse(message.bytes);
  if (reply.is_null()) fail(ErrorCode::unavailable, "a reply is not JSON");
  if (reply["id"] != std::to_string(kRequestId)) return "";
  if (reply["type"] == "error") fail(ErrorCode::unavailable, reply["data"]["message"].text());
  return reply["type"].text();
}

void await_reply(http::WebSocket& socket, std::string_view type) {
  while (type_of_reply(socket.receive()) != type) {
  }
}

void write_over(http::WebSocket& socket, const std::string& path, std::string_view bytes) {
  send_request(socket, "write_start",
               Json::object({{"path", path}, {"mode", 0}, {"size", bytes.size()}}));
  await_reply(socket, "write_ready");
  for (std::uint32_t sequence = 0; sequence == 0 || !bytes.empty(); ++sequence) {
    const std::string_view piece = bytes.substr(0, kLongestPiece);
    bytes.remove_prefix(piece.size());
    const PieceHeader head{htons(kRequestId), htons(bytes.empty() ? kLastWritten : kWritten),
                           htonl(sequence), htonl(static_cast<std::uint32_t>(piece.size()))};
    std::string frame(sizeof head, '\0');
    std::memcpy(frame.data(), &head, sizeof head);
    socket.send({false, frame.append(piece)});
  }
  await_reply(socket, "ok");
}

std::string read_over(http::WebSocket& socket, const std::string& path, std::size_t longest) {
  send_request(socket, "read", Json::object({{"path", path}, {"offset", 0}, {"length", longest}}));
  std::string content;
  for (PieceHeader head; ntohs(head.kind) != kLastRead;) {
    const http::WebSocket::Message message = socket.receive();
    type_of_reply(message);
    if (message.is_text || message.bytes.size() < sizeof head) continue;
    std::memcpy(static_cast<void*>(&head), message.bytes.data(), sizeof head);
    content.append(message.bytes, sizeof head, ntohl(head.length));
    if (content.size() > longest)
      fail(ErrorCode::unavailable, "railway sent more of the file than was asked for");
  }
  return content;
}

class Railway final : public HostedService {
 public:
  explicit Railway(const Variables& variables)
      : HostedService({"railway", variables["RAILWAY_GRAPHQL_ENDPOINT"], credentials_in(variables)},
                      {.longest_output = 16'000, .largest_file = kLargestFile}),
        environment_(variables["RAILWAY_ENVIRONMENT_ID"]),
        files_url_(files_url_in(variables)) {}

  std::string create(const SandboxSpec& spec) override {
    const std::string& checkpoint = spec.snapshot_or_image();
    const auto& memory = spec.limits.memory;
    const Json resources =
        Json::object({{"cpu", spec.limits.cpus},
                      {"memoryGB", memory ? Json(static_cast<double>(*memory) / 1e9) : Json()}});
    const Json input =
        Json::object(
            {{"environmentId", environment_},
             {"networkIsolation", "ISOLATED"},
             {"template", checkpoint.empty() ? Json() : Json::object({{"name", checkpoint}})},
             {"resources", spec.limits.cpus || memory ? resources.compact() : Json()},
             {"variables", Json::object({{kTagVariable, spec.tag}})}})
            .compact();
    // Each command restarts this time, so there is nothing to renew.
    const auto idle =
        std::min(std::chrono::ceil<std::chrono::minutes>(spec.lifetime), kLongestIdleTime);
    Json made;
    try {
      made = ask(kCreate, {{"input", input.with({{"idleTimeoutMinutes", idle.count()}})}});
    } catch (const ApiError& error) {
      // The free plans allow no more than their default.
      if (error.status() >= 500 || lower_case(error.what()).find("idle") == std::string::npos)
        throw;
      made = ask(kCreate, {{"input", input}});
    }
    return api().required(made["id"], "the sandbox's id");
  }

  State state(const std::string& remote_id) override {
    return state_of(ask_if_found(kGet, {{"id", remote_id}}));
  }

  std::vector<ServiceSandbox> list() override {
    std::vector<ServiceSandbox> all;
    for (const Json& each : sandboxes()) all.push_back({each["id"].text(), "", state_of(each)});
    return all;
  }

  /// Reading a tag takes a command, which postpones a sandbox's idle timeout. So only likely
  /// candidates are asked, and each of them once.
  std::vector<std::string> find_tagged(const std::string& tag, Time sent) override {
    const std::string earliest = format_time(sent - kClockError);
    const std::string latest = format_time(sent + kCreate.limit + kClockError);
    std::vector<Json> candidates = sandboxes();
    std::erase_if(candidates, [&](const Json& each) {
      const std::string created = each["createdAt"].text();
      return created < earliest || created > latest || each["networkIsolation"] != "ISOLATED" ||
             state_of(each) == State::gone;
    });
    for (const Json& each : candidates) {
      const std::string remote_id = each["id"].text();
      bool is_ours = false;
      // A sandbox that does not answer must not hide the others.
      succeeds([&] { is_ours = tags_.get(remote_id, [&] { return read_tag(remote_id); }) == tag; });
      if (is_ours) return {remote_id};
    }
    return {};
  }

  void destroy(const std::string& remote_id) override {
    ask_if_found(kDestroy, {{"id", remote_id}});
    tags_.forget(remote_id);
  }

  std::string snapshot(const std::string& remote_id, const std::string& tag) override {
    // The checkpoint may have been made even if the reply is lost.
    ScopeGuard remove([&] { delete_snapshot(tag); });
    const Json made = ask(kCreateCheckpoint, {{"sandboxId", remote_id}, {"name", tag}});
    const std::string name = api().required(made["key"], "the checkpoint's name");
    remove.dismiss();
    return name;
  }

  void delete_snapshot(const std::string& snapshot) override {
    ask_if_found(kDeleteCheckpoint, {{"id", snapshot}});
  }

 private:
  ShellResult execute(const std::string& remote_id, const std::string& command,
                      const WaitContext& wait) override {
    const Json done = ask(kExecute, {{"id", remote_id}, {"command", command}}, wait);
    if (done["timedOut"].is_true() || !done["exitCode"].is_number())
      fail(ErrorCode::unavailable, "a command at railway timed out or gave no exit code");
    return {static_cast<int>(done["exitCode"].number()),
            done["stdout"].text() + done["stderr"].text()};
  }

  void put_file(const std::string& remote_id, const std::string& path, std::string_view bytes,
                const WaitContext& wait) override {
    transfer(remote_id, "files:read files:write", wait,
             [&](http::WebSocket& socket) { write_over(socket, path, bytes); });
  }

  std::string get_file(const std::string& remote_id, const std::string& path,
                       const WaitContext& wait) override {
    std::string content;
    transfer(remote_id, "files:read", wait,
             [&](http::WebSocket& socket) { content = read_over(socket, path, kLargestFile); });
    return content;
  }

  void transfer(const std::string& remote_id, const std::string& scope, const WaitContext& wait,
                const std::function<void(http::WebSocket&)>& use) const {
    const Json input = Json::object({{"environmentId", environment_},
                                     {"instanceId", remote_id},
                                     {"kind", "sandbox"},
                                     {"scope", scope}});
    const std::string token =
        api().required(ask(kMakeToken, {{"input", input}}, wait), "a token for files");
    validated_key("railway's token for files", token);
    const auto limit = Clock::now() + 2min;
    try {
      http::WebSocket socket(
          {files_url_,
           {"railway-shell", token},
           is_on_loopback(files_url_) ? std::optional<std::string>("") : std::nullopt,
           {std::min(limit, wait.deadline.value_or(limit)), wait.stop}});
      use(socket);
      succeeds([&] { socket.close(); });
    } catch (const Error& error) {
      wait.require();
      fail(error.code() == ErrorCode::timeout ? ErrorCode::unavailable : error.code(),
           "a transfer of a file with railway failed: " +
               api().masked(error.what(), {.headers = {{"Token", token}}}));
    }
  }

  std::string read_tag(const std::string& remote_id) {
    const WaitContext wait{deadline_after(30s)};
    await(remote_id, State::running, wait);
    return std::string(
        trimmed(execute(remote_id, std::string("printenv ") + kTagVariable, wait).output));
  }

  /// Returns the active sandboxes, newest first.
  std::vector<Json> sandboxes() const {
    std::vector<Json> all;
    for_each_page([&](const std::string& cursor) {
      const Json page = ask(kList, {{"after", or_null(cursor)}});
      for (const Json& edge : page["edges"].items()) all.push_back(edge["node"]);
      const Json info = page["pageInfo"];
      return info["hasNextPage"].is_true() ? info["endCursor"].text() : "";
    });
    return all;
  }

  /// Returns the value of the operation's one field. GraphQL errors come with the status 200.
  Json ask(const GraphQlOperation& operation, const std::vector<Json::Member>& arguments,
           const WaitContext& wait = {}) const {
    Json variables = Json::object(arguments);
    if (variables["input"].is_null()) variables = variables.with({{"environmentId", environment_}});
    const ApiRequest call{
        .method = "POST",
        .json = Json::object({{"query", operation.document}, {"variables", variables}}),
        .is_repeatable = operation.is_repeatable,
        .limit = operation.limit,
        .wait = wait};
    for (Backoff backoff;;) {
      const Json reply = api().json(call);
      const std::vector<Json> errors = reply["errors"].items();
      const std::vector<Json::Member> fields = reply["data"].members();
      if (errors.empty() && !fields.empty()) return fields[0].second;
      const std::string words = errors.empty() ? "no data" : errors[0]["message"].text();
      const ErrorCode code = code_for(words);
      const bool may_repeat = code == ErrorCode::rate_limited ||
                              (code == ErrorCode::unavailable && operation.is_repeatable);
      if (may_repeat && backoff.pause(wait)) continue;
      std::string message = "railway answered: " + api().masked(words);
      if (code == ErrorCode::authentication)
        message += "; check the token and the environment with `sandfork providers`";
      throw ApiError(code, message, kOk);
    }
  }

  /// Returns null if there is no such thing. An HTTP 404 means only that the endpoint is wrong.
  Json ask_if_found(const GraphQlOperation& operation,
                    const std::vector<Json::Member>& arguments) const {
    try {
      return ask(operation, arguments);
    } catch (const ApiError& error) {
      if (error.code() != ErrorCode::not_found || error.status() != kOk) throw;
      return {};
    }
  }

  std::string environment_;
  std::string files_url_;
  SandboxCache<std::string> tags_;
};

}  // namespace

const Declaration& railway() {
  using enum CapabilityMode;
  using Role = Variable::Role;
  static const Declaration declaration{
      "railway",
      {{Capability::snapshot, disk},
       {Capability::images, named},
       {Capability::limits, machine_size}},
      {{{"RAILWAY_TOKEN", "RAILWAY_API_TOKEN"}, Role::key},
       {{"RAILWAY_ENVIRONMENT_ID"}, Role::account},
       {{"RAILWAY_GRAPHQL_ENDPOINT"}, Role::address, "https://backboard.railway.com/graphql/v2"},
       {{"RAILWAY_TCP_PROXY_WS_ENDPOINT"}, Role::option}},
      "a mock service that passes with the vendor's SDK, railway 3.16.0; not the live service",
      [](const Variables& variables) { return std::make_unique<Railway>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
