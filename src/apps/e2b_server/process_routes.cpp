// The process API of envd: starting, following, listing and signalling commands, and their input.
#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include <sandfork/error.hpp>

#include "apps/e2b_server/envd.hpp"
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

Json details_of(const EnvdRequest& envd, const ProcessInfo& info) {
  TransientState& transient = *envd.served->transient;
  const std::scoped_lock lock(transient.mutex);
  return transient.processes.contains(info.id) ? transient.processes.at(info.id) : Json::object();
}

std::vector<ProcessInfo> running_processes(const EnvdRequest& envd) {
  std::vector<ProcessInfo> all = envd.sandbox.processes().list();
  std::erase_if(all, [](const ProcessInfo& info) { return info.exit.has_value(); });
  return all;
}

ProcessInfo selected(const EnvdRequest& envd, const Fields& request) {
  const Fields selector = request.object("process");
  const auto pid = selector.count("pid", 0, UINT32_MAX);
  const std::string tag = selector.text("tag");
  for (const ProcessInfo& info : running_processes(envd)) {
    if (pid ? std::cmp_equal(*pid, info.pid) : details_of(envd, info)["tag"] == tag) return info;
  }
  reject(404, "no process " + (pid ? std::to_string(*pid) : quote(tag)) + " is running");
}

Process attach(const EnvdRequest& envd, const Fields& request) {
  return envd.sandbox.processes().attach(selected(envd, request).id);
}

Json exit_to_json(const Exit& exit) {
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

void stream_output(Rpc& rpc, Process& process, const ProcessInfo& info, Position skipped,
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
  rpc.send(event("end", exit_to_json(result)));
}

/// Stores a new process's details, drops those of ended processes, and returns its listing.
ProcessInfo remember(const EnvdRequest& envd, const Process& process, const Json& details) {
  TransientState& transient = *envd.served->transient;
  const std::scoped_lock lock(transient.mutex);
  transient.processes[process.id()] = details;
  std::map<std::string, Json> still_running;
  ProcessInfo own;
  for (const ProcessInfo& info : envd.sandbox.processes().list()) {
    if (info.id == process.id()) own = info;
    if (!info.exit) still_running.insert(transient.processes.extract(info.id));
  }
  transient.processes = std::move(still_running);
  return own;
}

/// This function is separate from `start`, so that the request is freed before output is streamed.
std::pair<Process, ProcessInfo> start_as_asked(EnvdRequest& envd, Rpc& rpc) {
  const Fields request = rpc.request();
  if (request.text("tag").size() > kMaxTag) reject(400, "a tag can have at most 1024 bytes");
  const Fields config = request.object("process");
  std::vector<std::string> argv = config.texts("args");
  argv.insert(argv.begin(), config.text("cmd"));
  StartOptions options{.env = config.pairs("envs"),
                       .cwd = envd.absolute(config.text("cwd")),
                       .user = envd.user,
                       .timeout = rpc.timeout(),
                       .open_stdin = request.flag("stdin") != false,
                       .follow = true};
  options.env.insert({{"E2B_SANDBOX", "true"},
                      {"E2B_SANDBOX_ID", envd.served->id},
                      {"E2B_TEMPLATE_ID", envd.served->settings.template_id}});
  if (request.has("pty")) options.terminal = size_in(request);
  const Json details = Json::object({{"envs", config.pairs("envs")},
                                     {"cwd", or_null(config.text("cwd"))},
                                     {"tag", or_null(request.text("tag"))}});
  Process process = [&] {
    try {
      return envd.sandbox.processes().start(argv, options);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::not_found)
        reject(400, error.what());  // No such folder or user.
      throw;
    }
  }();
  ProcessInfo info = remember(envd, process, details);
  return {std::move(process), std::move(info)};
}

void start_process(EnvdRequest& envd, Rpc& rpc) {
  auto [process, info] = start_as_asked(envd, rpc);
  stream_output(rpc, process, info, {}, {});
}

/// Follows a running process. As at E2B, the client gets only the output from now on.
void connect_to_process(EnvdRequest& envd, Rpc& rpc) {
  const Deadline deadline = deadline_after(rpc.timeout());
  const ProcessInfo info = selected(envd, rpc.request());
  Process process = envd.sandbox.processes().attach(info.id);
  Position past{};
  for (const Output& output : process.logs())
    past.at(static_cast<std::size_t>(output.stream)) += output.dropped + output.bytes.size();
  stream_output(rpc, process, info, past, deadline);
}

void list_processes(EnvdRequest& envd, Rpc& rpc) {
  rpc.request();
  const auto to_json = [&](const ProcessInfo& info) {
    const Json details = details_of(envd, info);
    const Json config = Json::object({{"cmd", info.argv.at(0)},
                                      {"args", std::vector(info.argv.begin() + 1, info.argv.end())},
                                      {"envs", details["envs"]},
                                      {"cwd", details["cwd"]}});
    return Json::object({{"pid", info.pid}, {"tag", details["tag"]}, {"config", config.compact()}})
        .compact();
  };
  JsonList processes = rpc.new_list();
  for (const ProcessInfo& info : running_processes(envd)) processes.add(to_json(info));
  rpc.send_list("processes", processes);
}

void resize_terminal(EnvdRequest& envd, Rpc& rpc) {
  const Fields request = rpc.request();
  attach(envd, request).resize(size_in(request));
}

void write_input(Process& process, const Fields& input, const std::stop_token& stop) {
  const auto bytes = from_base64(input.text(input.has("pty") ? "pty" : "stdin"));
  if (!bytes) reject(400, "the input is not base64");
  try {
    process.write(*bytes, stop);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::conflict) reject(412, error.what());
    throw;
  }
}

void send_input(EnvdRequest& envd, Rpc& rpc) {
  const Fields request = rpc.request();
  Process process = attach(envd, request);
  write_input(process, request.object("input"), rpc.stop());
}

void stream_input(EnvdRequest& envd, Rpc& rpc) {
  std::optional<Process> process;
  while (const auto request = rpc.next_request()) {
    if (request->has("start")) process = attach(envd, request->object("start"));
    if (!request->has("data")) continue;
    if (!process) reject(400, "the first message must select a process");
    write_input(*process, request->object("data").object("input"), rpc.stop());
  }
}

void send_signal(EnvdRequest& envd, Rpc& rpc) {
  const Fields request = rpc.request();
  const Json signal = request.json()["signal"];
  if (signal == "SIGNAL_SIGKILL" || signal == SIGKILL) {
    attach(envd, request).kill();
  } else if (signal == "SIGNAL_SIGTERM" || signal == SIGTERM) {
    attach(envd, request).signal(SIGTERM);
  } else {
    reject(400, "signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
  }
}

void close_stdin(EnvdRequest& envd, Rpc& rpc) { attach(envd, rpc.request()).close_stdin(); }

}  // namespace

RpcMethods process_methods() {
  return {{"/process.Process/Start", start_process},
          {"/process.Process/Connect", connect_to_process},
          {"/process.Process/List", list_processes},
          {"/process.Process/Update", resize_terminal},
          {"/process.Process/SendInput", send_input},
          {"/process.Process/StreamInput", stream_input},
          {"/process.Process/SendSignal", send_signal},
          {"/process.Process/CloseStdin", close_stdin}};
}

}  // namespace sandfork::e2b_server
