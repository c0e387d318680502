#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "apps/e2b_server/envd.hpp"
#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

Json event(const std::string& kind, const Json& content) {
  return Json::object({{"event", Json::object({{kind, content}})}});
}

TerminalSize size_in(const Fields& request) {
  const Fields size = request.object("pty").object("size");
  const auto side = [&](const char* name) {
    return static_cast<std::uint16_t>(size.count(name, 1, UINT16_MAX).value_or(80));
  };
  return {.rows = side("rows"), .columns = side("cols")};
}

Json details_of(const Errand& errand, const ProcessInfo& info) {
  Scratch& scratch = *errand.lease->scratch;
  const std::scoped_lock lock(scratch.mutex);
  return scratch.processes.contains(info.id) ? scratch.processes.at(info.id) : Json::object();
}

std::vector<ProcessInfo> running_processes(const Errand& errand) {
  std::vector<ProcessInfo> all = errand.sandbox.processes().list();
  std::erase_if(all, [](const ProcessInfo& info) { return info.exit.has_value(); });
  return all;
}

ProcessInfo selected(const Errand& errand, const Fields& request) {
  const Fields selector = request.object("process");
  const auto pid = selector.count("pid", 0, UINT32_MAX);
  const std::string tag = selector.text("tag");
  for (const ProcessInfo& info : running_processes(errand)) {
    if (pid ? std::cmp_equal(*pid, info.pid) : details_of(errand, info)["tag"] == tag) return info;
  }
  reject(404, "no process " + (pid ? std::to_string(*pid) : quote(tag)) + " is running");
}

Process attach(const Errand& errand, const Fields& request) {
  return errand.sandbox.processes().attach(selected(errand, request).id);
}

Json ending(const Exit& exit) {
  std::string status = "exit status " + std::to_string(exit.exit_code);
  if (exit.signal != 0) {
    const char* description = ::sigdescr_np(exit.signal);
    status = "signal: " + lower_case(description != nullptr ? description : "unknown");
  }
  if (exit.out_of_memory) status += ", at the sandbox's limit on memory";
  return Json::object({{"exitCode", exit.signal == 0 ? exit.exit_code : -1},
                       {"exited", exit.signal == 0},
                       {"status", status},
                       {"error", exit.ok() ? Json() : Json(status)}})
      .compact();
}

/// A count of bytes for stdout, and one for stderr.
using Position = std::array<std::uint64_t, 2>;

void follow(Rpc& rpc, Process& process, const ProcessInfo& info, Position skipped,
            Deadline deadline) {
  rpc.send(event("start", Json::object({{"pid", info.pid}})));
  for (;;) {
    std::optional<Output> output;
    rpc.await(event("keepalive", Json::object()), deadline,
              [&](const ReadOptions& options) { output = process.read(options); });
    if (!output) break;
    std::uint64_t& left = skipped.at(static_cast<std::size_t>(output->stream));
    if (output->dropped > left) reject(410, "output was dropped, since the client stopped reading");
    left -= output->dropped;
    const std::uint64_t old = std::min<std::uint64_t>(left, output->bytes.size());
    left -= old;
    if (old == output->bytes.size()) continue;
    const char* name = output->stream == Stream::out ? "stdout" : "stderr";
    const std::string text = to_base64(std::string_view(output->bytes).substr(old));
    rpc.send(event("data", Json::object({{info.on_terminal ? "pty" : name, text}})));
  }
  const RunResult result = process.wait();
  if (result.timed_out) reject(504, "the command was killed at its time limit");
  rpc.send(event("end", ending(result)));
}

/// Returns it as the sandbox lists it.
ProcessInfo remember(const Errand& errand, const Process& process, const Json& details) {
  Scratch& scratch = *errand.lease->scratch;
  const std::scoped_lock lock(scratch.mutex);
  scratch.processes[process.id()] = details;
  std::map<std::string, Json> still_running;
  ProcessInfo own;
  for (const ProcessInfo& info : errand.sandbox.processes().list()) {
    if (info.id == process.id()) own = info;
    if (!info.exit) still_running.insert(scratch.processes.extract(info.id));
  }
  scratch.processes = std::move(still_running);
  return own;
}

/// It is apart from `start` so that the request's memory is free while the process is followed.
std::pair<Process, ProcessInfo> start_as_asked(Errand& errand, Rpc& rpc) {
  const Fields request = rpc.request();
  if (request.text("tag").size() > kMaxTag) reject(400, "a tag can have at most 1024 bytes");
  const Fields config = request.object("process");
  std::vector<std::string> argv = config.texts("args");
  argv.insert(argv.begin(), config.text("cmd"));
  StartOptions options{.env = config.pairs("envs"),
                       .cwd = errand.absolute(config.text("cwd")),
                       .user = errand.user,
                       .timeout = rpc.timeout(),
                       .open_stdin = request.flag("stdin") != false,
                       .follow = true};
  options.env.insert({{"E2B_SANDBOX", "true"},
                      {"E2B_SANDBOX_ID", errand.lease->id},
                      {"E2B_TEMPLATE_ID", errand.lease->terms.template_id}});
  if (request.has("pty")) options.terminal = size_in(request);
  const Json details = Json::object({{"envs", config.pairs("envs")},
                                     {"cwd", or_null(config.text("cwd"))},
                                     {"tag", or_null(request.text("tag"))}});
  Process process = [&] {
    try {
      return errand.sandbox.processes().start(argv, options);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::not_found) reject(400, error.what());  // A folder or a user.
      throw;
    }
  }();
  ProcessInfo info = remember(errand, process, details);
  return {std::move(process), std::move(info)};
}

void start(Errand& errand, Rpc& rpc) {
  auto [process, info] = start_as_asked(errand, rpc);
  follow(rpc, process, info, {}, {});
}

/// As at E2B, from now on.
void connect(Errand& errand, Rpc& rpc) {
  const Deadline deadline = deadline_after(rpc.timeout());
  const ProcessInfo info = selected(errand, rpc.request());
  Process process = errand.sandbox.processes().attach(info.id);
  Position past{};
  for (const Output& output : process.logs())
    past.at(static_cast<std::size_t>(output.stream)) += output.dropped + output.bytes.size();
  follow(rpc, process, info, past, deadline);
}

void list(Errand& errand, Rpc& rpc) {
  rpc.request();
  const auto to_json = [&](const ProcessInfo& info) {
    const Json details = details_of(errand, info);
    const Json config = Json::object({{"cmd", info.argv.at(0)},
                                      {"args", std::vector(info.argv.begin() + 1, info.argv.end())},
                                      {"envs", details["envs"]},
                                      {"cwd", details["cwd"]}});
    return Json::object({{"pid", info.pid}, {"tag", details["tag"]}, {"config", config.compact()}})
        .compact();
  };
  JsonList processes = rpc.new_list();
  for (const ProcessInfo& info : running_processes(errand)) processes.add(to_json(info));
  rpc.send_list("processes", processes);
}

void update(Errand& errand, Rpc& rpc) {
  const Fields request = rpc.request();
  attach(errand, request).resize(size_in(request));
  rpc.send(Json::object());
}

void write(Process& process, const Fields& input, const std::stop_token& stop) {
  const auto bytes = from_base64(input.text(input.has("pty") ? "pty" : "stdin"));
  if (!bytes) reject(400, "the input is not base64");
  try {
    process.write(*bytes, stop);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::conflict) reject(412, error.what());
    throw;
  }
}

void send_input(Errand& errand, Rpc& rpc) {
  const Fields request = rpc.request();
  Process process = attach(errand, request);
  write(process, request.object("input"), rpc.stop());
  rpc.send(Json::object());
}

void stream_input(Errand& errand, Rpc& rpc) {
  std::optional<Process> process;
  while (const auto request = rpc.next_request()) {
    if (request->has("start")) process = attach(errand, request->object("start"));
    if (!request->has("data")) continue;
    if (!process) reject(400, "the first message must select a process");
    write(*process, request->object("data").object("input"), rpc.stop());
  }
  rpc.send(Json::object());
}

void send_signal(Errand& errand, Rpc& rpc) {
  const Fields request = rpc.request();
  const Json signal = request.json()["signal"];
  if (signal == "SIGNAL_SIGKILL" || signal == SIGKILL) {
    attach(errand, request).kill();
  } else if (signal == "SIGNAL_SIGTERM" || signal == SIGTERM) {
    attach(errand, request).signal(SIGTERM);
  } else {
    reject(400, "signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
  }
  rpc.send(Json::object());
}

void close_stdin(Errand& errand, Rpc& rpc) {
  attach(errand, rpc.request()).close_stdin();
  rpc.send(Json::object());
}

}  // namespace

Procedures process_procedures() {
  return {{"/process.Process/Start", start},
          {"/process.Process/Connect", connect},
          {"/process.Process/List", list},
          {"/process.Process/Update", update},
          {"/process.Process/SendInput", send_input},
          {"/process.Process/StreamInput", stream_input},
          {"/process.Process/SendSignal", send_signal},
          {"/process.Process/CloseStdin", close_stdin}};
}

}  // namespace sandfork::e2b_server
