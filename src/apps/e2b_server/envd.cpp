#include "apps/e2b_server/envd.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "api/state.hpp"
#include "apps/e2b_server/credentials.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/hash/base64.hpp"
#include "base/hash/sha256.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

/// The SDKs look for this status and these words.
[[noreturn]] void reject_absent(const std::string& why = "") {
  reject(502, "The sandbox was not found" + why);
}

bool is_running(const Registry& registry, const std::string& id) {
  try {
    const ServedPtr served = registry.get(id);
    return served->is_running(registry.sandbox_of(*served).info());
  } catch (const HttpError&) {
    return false;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    return false;
  }
}

bool has_signed(const ServedSandbox& served, const ApiExchange& exchange) {
  std::vector<std::string> parts{exchange.query("path"),
                                 exchange.head().method == "POST" ? "write" : "read",
                                 exchange.query("username"), served.token};
  if (const auto expiry = exchange.query_count("signature_expiration"))
    parts.push_back(std::to_string(*expiry));
  const std::string hash = from_hex(digits_of(digest_of(join(parts, ":")))).value_or("");
  // An SDK may not escape a `+`, which then arrives as a space.
  return is_same_secret(replace_all(exchange.query("signature"), " ", "+"),
                        "v1_" + replace_all(to_base64(hash), "=", ""));
}

ServedPtr authenticate(const Registry& registry, const ApiExchange& exchange,
                       const std::string& id) {
  ServedPtr named = registry.find(id);
  if (!id.empty() && !named) reject_absent();
  if (named && is_same_secret(exchange.header("x-access-token"), named->token)) return named;
  if (exchange.path() != "/files" || exchange.query("signature").empty())
    reject(401, "the sandbox's access token is missing or wrong");
  for (const ServedPtr& served : named ? std::vector{named} : registry.all()) {
    if (!has_signed(*served, exchange)) continue;
    const auto second = static_cast<std::uint64_t>(to_unix_ms(now()) / 1000);
    if (exchange.query_count("signature_expiration").value_or(second) < second)
      reject(401, "signature is already expired");
    return served;
  }
  reject(401, "the signature is wrong");
}

/// Returns the user that the request names, or the empty string for the sandbox's default user.
std::string user_in(const ApiExchange& exchange) {
  if (exchange.path() == "/files") return exchange.query("username");
  constexpr std::string_view kBasic = "Basic ";
  const std::string header = exchange.header("authorization");
  if (!header.starts_with(kBasic)) return "";
  const auto pair = from_base64(header.substr(kBasic.size()));
  if (!pair) reject(401, "the Authorization header is malformed");
  return pair->substr(0, pair->find(':'));
}

RequestKind kind_of(const std::string& path) {
  constexpr std::array<std::string_view, 6> kStreams{"/files",
                                                     "/process.Process/Start",
                                                     "/process.Process/Connect",
                                                     "/process.Process/SendInput",
                                                     "/process.Process/StreamInput",
                                                     "/filesystem.Filesystem/WatchDir"};
  return std::ranges::count(kStreams, path) > 0 ? RequestKind::stream : RequestKind::call;
}

}  // namespace

EnvdRequest::EnvdRequest(ServedPtr its_served, Sandbox its_sandbox, std::string its_user)
    : served(std::move(its_served)),
      sandbox(std::move(its_sandbox)),
      user(its_user.empty() ? sandbox.info().user : std::move(its_user)),
      files(sandbox.files().owned_by(user)),
      accounts(files) {}

std::string EnvdRequest::absolute(const std::string& path) {
  std::string full = path.empty() ? served->settings.startup.workdir : path;
  if (full == "~" || full.starts_with("~/")) full[0] = '.';
  if (!full.starts_with('/')) full = accounts.home_of(user) + "/" + full;
  full = std::filesystem::path(full).lexically_normal();
  if (full.size() > 1 && full.ends_with('/')) full.pop_back();
  return full;
}

Sandbox require_running(Registry& registry, const std::string& id) {
  const ServedPtr served = registry.find(id);
  if (!served) reject_absent();
  try {
    Sandbox sandbox = registry.sandbox_of(*served);
    if (!served->is_running(sandbox.info())) {
      if (!served->settings.resumes_on_use) reject_absent(" running: it is paused");
      registry.resume(id, kDefaultTimeout);
    }
    // A session's handle would start it at each use, even once its deadline has stopped it. So it
    // is started here, in case it was idle, and not again for this request.
    if (std::exchange(Internals::state_of(sandbox).is_session, false)) sandbox.start();
    return sandbox;
  } catch (const HttpError& http_error) {
    if (http_error.status == 404) reject_absent();
    throw;
  }
}

void serve_envd(Registry& registry, ApiExchange& exchange, const std::string& id) {
  static const RpcMethods methods = [] {
    RpcMethods all = filesystem_methods();
    all.merge(process_methods());
    return all;
  }();
  const ServedPtr served = authenticate(registry, exchange, id);
  exchange.sandbox_id = served->id;
  const std::string& path = exchange.path();
  const std::string& method = exchange.head().method;
  exchange.admit(kind_of(path));
  if (path == "/health") {
    if (!is_running(registry, served->id)) reject_absent();
    exchange.reply_empty();
    return;
  }

  std::optional<Rpc> rpc;
  if (methods.contains(path) && method == "POST") rpc.emplace(exchange);
  Sandbox sandbox = require_running(registry, served->id);
  try {
    // NOLINTNEXTLINE(misc-const-correctness): it does not follow calls through pointers.
    EnvdRequest envd(served, std::move(sandbox), user_in(exchange));
    if (rpc) {
      methods.at(path)(envd, *rpc);
      rpc->finish();
    } else if (path == "/files" && (method == "GET" || method == "POST")) {
      (method == "GET" ? download : upload)(envd, exchange);
    } else {
      reject_unsupported(method + " " + quote(path));
    }
  } catch (const std::exception&) {
    // Throwing cuts a stream that has begun, so that the SDK asks what became of the sandbox.
    if (!is_running(registry, served->id)) reject_absent();
    if (!rpc) throw;
    rpc->fail(current_http_error());
  }
}

}  // namespace sandfork::e2b_server
