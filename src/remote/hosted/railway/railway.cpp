// Railway: GraphQL for sandboxes and commands, and a WebSocket for files.
#include "remote/hosted/railway/railway.hpp"

#include <algorithm>
#include <array>

#include "api/values/destination.hpp"
#include "api/values/validate_network.hpp"
#include "base/backoff.hpp"
#include "base/errors.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/core/retry.hpp"
#include "remote/hosted/railway/file_socket.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;

/// Railway keeps no labels, so the tag is a variable in the sandbox.
constexpr const char* kTagVariable = "SANDFORK_TAG";
/// On any plan.
constexpr auto kLongestIdleTime = 120min;
/// How far this machine's clock may be from Railway's.
constexpr auto kClockError = 3min;
constexpr std::size_t kLargestFile = std::size_t{4} << 20U;
constexpr int kOk = 200;

struct Operation {
  const char* document;
  bool is_repeatable = true;
  std::chrono::seconds limit = 60s;
};

constexpr Operation kCreate{
    "mutation($input: SandboxCreateInput!) { sandboxCreate(input: $input) { id } }", false, 2min};
constexpr Operation kGet{
    "query($environmentId: String!, $id: String!) {"
    " sandbox(environmentId: $environmentId, id: $id) { status } }"};
constexpr Operation kList{
    "query($environmentId: String!, $after: String) {"
    " sandboxes(environmentId: $environmentId, active: true, first: 100, after: $after) {"
    " edges { node { id status createdAt networkIsolation } }"
    " pageInfo { hasNextPage endCursor } } }"};
constexpr Operation kDestroy{
    "mutation($environmentId: String!, $id: String!) {"
    " sandboxDestroy(environmentId: $environmentId, id: $id) { id } }"};
/// Its callers repeat it.
constexpr Operation kExecute{
    "mutation($environmentId: String!, $id: String!, $command: String!) {"
    " sandboxExec(environmentId: $environmentId, id: $id, command: $command, timeoutSec: 45) {"
    " exitCode stdout stderr timedOut } }",
    false};
constexpr Operation kCreateCheckpoint{
    "mutation($environmentId: String!, $sandboxId: String!, $name: String!) {"
    " sandboxCheckpointCreate(environmentId: $environmentId, sandboxId: $sandboxId, name: $name) {"
    " key } }",
    false, 10min};
constexpr Operation kDeleteCheckpoint{
    "mutation($environmentId: String!, $id: ID!) {"
    " sandboxCheckpointDelete(environmentId: $environmentId, id: $id) }"};
constexpr Operation kMakeToken{
    "mutation($input: ShellTokenInput!) { generateShellToken(input: $input) }"};

/// An error has only words to tell its kind by. The first that match count.
ErrorCode code_for(const std::string& message) {
  using enum ErrorCode;
  constexpr auto kSigns =
      std::to_array<std::pair<std::string_view, ErrorCode>>({{"not authorized", authentication},
                                                             {"rate limit", rate_limited},
                                                             {"not found", not_found},
                                                             {"not running", conflict},
                                                             {"must ", invalid_input},
                                                             {"invalid", invalid_input},
                                                             {"limit", exhausted},
                                                             {"maximum", exhausted}});
  const std::string words = lower_case(message);
  for (const auto& [sign, code] : kSigns) {
    if (words.find(sign) != std::string::npos) return code;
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

/// The part of a URL before its path.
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

class Railway final : public HostedService {
 public:
  explicit Railway(const Variables& variables)
      : HostedService({.longest_output = 16'000, .largest_file = kLargestFile}),
        api_({"railway", variables["RAILWAY_GRAPHQL_ENDPOINT"], credentials_in(variables)}),
        environment_(variables["RAILWAY_ENVIRONMENT_ID"]),
        files_url_(files_url_in(variables)) {}

  const Api& api() const override { return api_; }

  std::string create(const Order& order) override {
    const std::string checkpoint = order.snapshot.empty() ? order.image : order.snapshot;
    const auto& memory = order.limits.memory;
    const Json resources =
        Json::object({{"cpu", order.limits.cpus},
                      {"memoryGB", memory ? Json(static_cast<double>(*memory) / 1e9) : Json()}});
    const Json input =
        Json::object(
            {{"environmentId", environment_},
             {"networkIsolation", "ISOLATED"},
             {"template", checkpoint.empty() ? Json() : Json::object({{"name", checkpoint}})},
             {"resources", order.limits.cpus || memory ? resources.compact() : Json()},
             {"variables", Json::object({{kTagVariable, order.tag}})}})
            .compact();
    // Each command restarts this time, so there is nothing to renew.
    const auto idle =
        std::min(std::chrono::ceil<std::chrono::minutes>(order.lifetime), kLongestIdleTime);
    Json made;
    try {
      made = ask(kCreate, {{"input", input.with({{"idleTimeoutMinutes", idle.count()}})}});
    } catch (const Refused& error) {
      // The free plans allow no more than their default.
      if (error.status() >= 500 || lower_case(error.what()).find("idle") == std::string::npos)
        throw;
      made = ask(kCreate, {{"input", input}});
    }
    return api_.required(made["id"], "the sandbox's id");
  }

  State state(const std::string& native) override {
    return state_of(ask_if_found(kGet, {{"id", native}}));
  }

  std::vector<Listed> list() override {
    std::vector<Listed> all;
    for (const Json& each : sandboxes()) all.push_back({each["id"].text(), "", state_of(each)});
    return all;
  }

  /// Reading a tag takes a command, which puts off a sandbox's end. So it asks only those that
  /// could be the one, and each of them once.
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
      const std::string native = each["id"].text();
      bool is_ours = false;
      // One that does not answer must not hide the others.
      best_effort([&] { is_ours = tags_.get(native, [&] { return read_tag(native); }) == tag; });
      if (is_ours) return {native};
    }
    return {};
  }

  void destroy(const std::string& native) override {
    ask_if_found(kDestroy, {{"id", native}});
    tags_.forget(native);
  }

  std::string snapshot(const std::string& native, const std::string& tag) override {
    // It may have been made though the answer is lost.
    ScopeGuard remove([&] { delete_snapshot(tag); });
    const Json made = ask(kCreateCheckpoint, {{"sandboxId", native}, {"name", tag}});
    const std::string name = api_.required(made["key"], "the checkpoint's name");
    remove.dismiss();
    return name;
  }

  void delete_snapshot(const std::string& snapshot) override {
    ask_if_found(kDeleteCheckpoint, {{"id", snapshot}});
  }

 private:
  Executed execute(const std::string& native, const std::string& command,
                   const WaitContext& wait_context) override {
    const Json done = ask(kExecute, {{"id", native}, {"command", command}}, wait_context);
    if (done["timedOut"].is_true() || !done["exitCode"].is_number())
      fail(ErrorCode::unavailable, "railway did not see a command to its end");
    return {static_cast<int>(done["exitCode"].number()),
            done["stdout"].text() + done["stderr"].text()};
  }

  void put_file(const std::string& native, const std::string& path, std::string_view bytes,
                const WaitContext& wait_context) override {
    transfer(native, "files:read files:write", wait_context,
             [&](http::WebSocket& socket) { railway_files::write(socket, path, bytes); });
  }

  std::string get_file(const std::string& native, const std::string& path,
                       const WaitContext& wait_context) override {
    std::string content;
    transfer(native, "files:read", wait_context, [&](http::WebSocket& socket) {
      content = railway_files::read(socket, path, kLargestFile);
    });
    return content;
  }

  void transfer(const std::string& native, const std::string& scope,
                const WaitContext& wait_context,
                const std::function<void(http::WebSocket&)>& use) const {
    const Json input = Json::object({{"environmentId", environment_},
                                     {"instanceId", native},
                                     {"kind", "sandbox"},
                                     {"scope", scope}});
    const std::string token =
        api_.required(ask(kMakeToken, {{"input", input}}, wait_context), "a token for files");
    validated_key("railway's token for files", token);
    const auto limit = Clock::now() + 2min;
    try {
      http::WebSocket socket(
          {files_url_,
           {"railway-shell", token},
           is_on_loopback(files_url_) ? std::optional<std::string>("") : std::nullopt,
           {std::min(limit, wait_context.deadline.value_or(limit)), wait_context.stop}});
      use(socket);
      best_effort([&] { socket.close(); });
    } catch (const Error& error) {
      wait_context.require();
      fail(error.code() == ErrorCode::timeout ? ErrorCode::unavailable : error.code(),
           "a transfer of a file with railway failed: " +
               api_.masked(error.what(), {.headers = {{"Token", token}}}));
    }
  }

  std::string read_tag(const std::string& native) {
    const WaitContext wait_context{deadline_after(30s)};
    await(native, State::running, wait_context);
    return std::string(
        trimmed(execute(native, std::string("printenv ") + kTagVariable, wait_context).output));
  }

  /// Newest first.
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

  /// Returns the value of the operation's one field. An error comes with the status of a success.
  Json ask(const Operation& operation, const std::vector<Json::Member>& arguments,
           const WaitContext& wait_context = {}) const {
    Json variables = Json::object(arguments);
    if (variables["input"].is_null()) variables = variables.with({{"environmentId", environment_}});
    const Call call{.method = "POST",
                    .json = Json::object({{"query", operation.document}, {"variables", variables}}),
                    .is_repeatable = operation.is_repeatable,
                    .limit = operation.limit,
                    .wait_context = wait_context};
    for (Backoff backoff;;) {
      const Json reply = api_.json(call);
      const std::vector<Json> errors = reply["errors"].items();
      const std::vector<Json::Member> fields = reply["data"].members();
      if (errors.empty() && !fields.empty()) return fields[0].second;
      const std::string words = errors.empty() ? "no data" : errors[0]["message"].text();
      const ErrorCode code = code_for(words);
      const bool may_repeat = code == ErrorCode::rate_limited ||
                              (code == ErrorCode::unavailable && operation.is_repeatable);
      if (may_repeat && backoff.pause(wait_context)) continue;
      std::string message = "railway answered: " + api_.masked(words);
      if (code == ErrorCode::authentication)
        message += "; check the token and the environment with `sandfork providers`";
      throw Refused(code, message, kOk);
    }
  }

  /// Null if there is no such thing. A 404 says only that the endpoint is wrong.
  Json ask_if_found(const Operation& operation, const std::vector<Json::Member>& arguments) const {
    try {
      return ask(operation, arguments);
    } catch (const Refused& error) {
      if (error.code() != ErrorCode::not_found || error.status() != kOk) throw;
      return {};
    }
  }

  Api api_;
  std::string environment_;
  std::string files_url_;
  Memo<std::string> tags_;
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
      "a stand-in that passes with the vendor's SDK, railway 3.16.0; not the live service",
      [](const Variables& variables) { return std::make_unique<Railway>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
