#include "apps/e2b_server/served.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/errors.hpp"
#include "base/http/server_connection.hpp"
#include "base/net/socket.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::test {

void Served::start(const std::string& options) {
  Pipe out = make_pipe();
  const std::string script = "cd " + dir.path().string() + " && echo $$ >pid && exec " +
                             built_program("sandfork") +
                             " serve --listen 127.0.0.1:0 --state state " + options + " 2>>log";
  server_.emplace(
      Child::spawn({"/bin/sh", "-c", script}, {.fds = {{STDOUT_FILENO, out.write.get()}}}));
  out.write.reset();
  std::string text(4096, '\0');
  text.resize(read_some(out.read.get(), text, "the server"));
  // Without its variables, a client would go to the vendor.
  if (text.empty()) throw std::runtime_error("the server did not start: " + log());
  for (const std::string_view line : split(trimmed(text), '\n')) {
    const auto parts = split(line.substr(line.find(' ') + 1), '=');
    variables[std::string(parts[0])] = parts[1];
  }
}

int Served::end(int signal) {
  if (!server_) throw std::logic_error("the server has ended already");
  server_->signal_group(signal);
  const int status = server_->wait();
  server_.reset();
  return status;
}

Served::~Served() {
  succeeds([&] {
    if (server_) end(SIGTERM);
    for (const auto& file : fs::directory_iterator(dir / "state/sandboxes"))
      local().destroy(Json::parse(read_host_file(file))["sandbox"].text());
    for (const auto& file : fs::directory_iterator(dir / "state/templates")) {
      for (const auto& tag : Json::parse(read_host_file(file))["tags"].members())
        local().delete_snapshot(tag.second["snapshot"].text());
    }
  });
}

std::uint16_t Served::port() const {
  return parse_number<std::uint16_t>(split(variables.at("E2B_API_URL"), ':').back()).value_or(0);
}

Fd Served::connect() const {
  return connect_to_any(std::array{IpAddress::loopback(AF_INET)}, port());
}

std::string read_until(const Fd& socket, const std::string& text) {
  std::string all;
  std::array<char, 65536> buffer{};
  while (text.empty() || all.find(text) == std::string::npos) {
    if (!wait_for(socket.get(), POLLIN, {.deadline = deadline_after(60s)}))
      throw std::runtime_error("the server has gone silent after: " + all);
    const ssize_t count = ::recv(socket.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) break;
    all.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return all;
}

Answer Served::exchange(const std::string& bytes) const {
  const Fd socket = connect();
  best_effort([&] { http::send_all(socket.get(), bytes, 60s); });  // It may refuse before the end.
  const std::string text = read_until(socket);
  const std::size_t end = text.find("\r\n\r\n");
  if (end == std::string::npos) return {};
  return {parse_number<int>(text.substr(9, 3)).value_or(0), text.substr(0, end),
          text.substr(end + 4)};
}

Answer Served::ask(const std::string& method_and_target, const std::string& headers,
                   const std::string& body) const {
  const bool has_host = headers.find("Host:") != std::string::npos;
  // HTTP/1.0 has no chunked encoding.
  return exchange(method_and_target + " HTTP/1.0\r\n" + (has_host ? "" : "Host: localhost\r\n") +
                  headers + "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body);
}

Answer Served::call(const std::string& method_and_target, const std::string& body) const {
  return ask(method_and_target, "X-API-Key: " + key() + "\r\n", body);
}

Json Served::create(const std::string& body) const {
  const Answer answer = call("POST /v2/sandboxes", body);
  if (answer.status != 201) throw std::runtime_error("cannot create: " + answer.body);
  return answer.json();
}

Json Served::session_request() const {
  const std::string name = dir.path().filename();
  return Json::object({{"metadata", Json::object({{"sandfork.session", name}})}});
}

Sandbox Served::behind(const Json& sandbox) const {
  const fs::path record = dir / ("state/sandboxes/" + sandbox["sandboxID"].text() + ".json");
  return local().connect(Json::parse(read_host_file(record))["sandbox"].text());
}

std::string Served::start_build(const std::string& name, const std::string& command,
                                const std::string& from, const std::string& size) const {
  const Json build =
      call("POST /v3/templates", Json::parse(size).with({{"name", name}}).dump()).json();
  const std::string route =
      "/templates/" + build["templateID"].text() + "/builds/" + build["buildID"].text();
  const Json step =
      Json::object({{"type", "RUN"}, {"args", Json::array({command})}, {"force", true}});
  const Answer answer =
      call("POST /v2" + route,
           Json::object({{"fromTemplate", from}, {"steps", Json::array({step})}}).dump());
  if (answer.status != 202) throw std::runtime_error("cannot build: " + answer.body);
  return route + "/status";
}

std::string Served::start_hung_build(const std::string& name, const std::string& from,
                                     const std::string& size) const {
  const std::string route =
      start_build(name, "echo hung$((1+1)); sleep infinity # " + name, from, size);
  EXPECT_TRUE(eventually([&] { return call("GET " + route).json().mentions("hung2"); }));
  return route;
}

std::vector<SandboxInfo> hung_steps() {
  std::vector<SandboxInfo> found;
  for (const SandboxInfo& info : local().list()) {
    succeeds([&] {
      for (const ProcessInfo& process : local().connect(info.id).processes().list()) {
        if (process.argv.back().starts_with("echo hung$")) found.push_back(info);
      }
    });
  }
  return found;
}

Json Served::await_build(const std::string& route) const {
  Json state;
  eventually([&] {
    state = call("GET " + route).json();
    return state["status"] != "building";
  });
  return state;
}

void Served::restart_with(const std::string& project) {
  end(SIGTERM);
  write_host_file(dir / "sandfork.toml", project);
  start();
}

std::uint64_t Served::peak_memory() const {
  const std::string pid(trimmed(read_host_file(dir / "pid")));
  const std::string status = read_host_file("/proc/" + pid + "/status");
  return std::stoull(status.substr(status.find("VmHWM:") + 6)) * 1024;
}

std::string headers_for(const Json& sandbox) {
  return "E2b-Sandbox-Id: " + sandbox["sandboxID"].text() +
         "\r\nX-Access-Token: " + sandbox["envdAccessToken"].text() + "\r\n";
}

std::string path_of(const Json& sandbox) { return "/sandboxes/" + sandbox["sandboxID"].text(); }

std::string enveloped(const std::string& message) {
  std::string head(1, '\0');
  for (const unsigned shift : {24U, 16U, 8U, 0U})
    head += static_cast<char>(message.size() >> shift);
  return head + message;
}

std::string request_to_start(const Json& sandbox, const std::string& script) {
  const Json process = Json::object({{"cmd", "sh"}, {"args", Json::array({"-c", script})}});
  const std::string body = enveloped(Json::object({{"process", process}}).dump());
  return "POST /process.Process/Start HTTP/1.0\r\nHost: localhost\r\n" + headers_for(sandbox) +
         "Content-Type: application/connect+json\r\nContent-Length: " +
         std::to_string(body.size()) + "\r\n\r\n" + body;
}

}  // namespace sandfork::test
