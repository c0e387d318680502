#include "remote/docker/engine.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::docker {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kHeaderSize = 8;
constexpr char kStdout = 1;

remote::ApiClient::Endpoint endpoint_of(const std::string& host) {
  if (host.starts_with("tcp://")) return {"Docker", "http" + host.substr(3)};
  const std::string scheme = "unix://";
  if (!host.starts_with(scheme)) {
    fail(ErrorCode::unsupported,
         "DOCKER_HOST must start with unix:// or tcp://, unlike " + quote(host) +
             "; to use another machine's Docker, forward its socket with `ssh -L`");
  }
  const std::string path = host.substr(scheme.size());
  if (::access(path.c_str(), R_OK | W_OK) != 0) {
    const bool is_denied = errno == EACCES;
    fail(is_denied ? ErrorCode::permission : ErrorCode::unavailable,
         is_denied ? "you may not use Docker's socket " + quote(path) + "; join the group `docker`"
                   : "Docker has no socket at " + quote(path) + "; start it, or set DOCKER_HOST");
  }
  return {.name = "Docker", .base_url = "http://docker", .unix_socket = path};
}

/// Returns the number of bytes read, which is 0 at the end.
std::size_t receive_some(int socket, std::span<char> buffer, const WaitContext& wait) {
  for (;;) {
    const ssize_t count = ::recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count >= 0 || errno != EAGAIN) return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    if (!wait_for(socket, POLLIN, wait)) wait.require();
  }
}

}  // namespace

bool Attachment::send(std::string_view bytes, const WaitContext& wait) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    if (count < 0 && !wait_for(fd(), POLLOUT, wait)) wait.require();
  }
  return true;
}

std::string Attachment::receive(const WaitContext& wait) {
  for (;;) {
    const bool is_header = left_ == 0;
    if (is_header && header_.size() == kHeaderSize) header_.clear();
    std::string bytes(is_header ? kHeaderSize - header_.size() : std::min(left_, kChunkSize), '\0');
    bytes.resize(receive_some(fd(), bytes, wait));
    if (bytes.empty()) return bytes;
    if (!is_header) {
      left_ -= bytes.size();
      if (header_[0] == kStdout) return bytes;
      continue;
    }
    header_ += bytes;
    if (header_.size() == kHeaderSize) {
      std::uint32_t length = 0;
      std::memcpy(&length, &header_[kHeaderSize - sizeof length], sizeof length);
      left_ = ntohl(length);
    }
  }
}

Engine::Engine(const std::string& host)
    : host_(host), endpoint_(endpoint_of(host)), api_(endpoint_) {}

std::unique_ptr<Attachment> Engine::attach(const std::string& container) const {
  return take_over("/containers/" + container + "/attach?stream=1&stdin=1&stdout=1", "");
}

std::unique_ptr<Attachment> Engine::execute(const std::string& container,
                                            const std::vector<std::string>& argv) const {
  const std::string path = "/containers/" + container;
  Json made;
  const auto is_made = [&] {
    try {
      made = api_.json(
          {.method = "POST",
           .path = path + "/exec",
           .json = Json::object({{"Cmd", argv}, {"AttachStdin", true}, {"AttachStdout", true}})});
      return true;
    } catch (const remote::ApiError& error) {
      // A container is paused while it is committed.
      if (std::string_view(error.what()).find("is paused") == std::string_view::npos) throw;
      return false;
    }
  };
  remote::poll_until(is_made, "the container to be unpaused");
  return take_over("/exec/" + api_.required(made["Id"], "an id") + "/start", "{}");
}

// libcurl cannot hand over a connection after a response, so this request is written by hand.
std::unique_ptr<Attachment> Engine::take_over(const std::string& path,
                                              const std::string& body) const {
  http::start_up();
  auto attachment = std::make_unique<Attachment>(
      http::open_connection(endpoint_.base_url, endpoint_.unix_socket));
  const WaitContext wait{deadline_after(1min)};
  attachment->send("POST " + path +
                       " HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
                       "Content-Type: application/json\r\nContent-Length: " +
                       std::to_string(body.size()) + "\r\n\r\n" + body,
                   wait);
  // Read byte by byte, since what follows the head is the process's output.
  std::string head;
  for (char byte = 0;
       !head.ends_with("\r\n\r\n") && receive_some(attachment->fd(), {&byte, 1}, wait) > 0;)
    head += byte;
  if (!head.starts_with("HTTP/1.1 101"))
    fail(ErrorCode::unavailable, "Docker would not attach: " + quote(split(head, '\r')[0]));
  return attachment;
}

void Engine::follow(remote::ApiRequest call, ErrorCode code,
                    const std::function<void(const Json&)>& on_message) const {
  std::string partial;
  std::optional<std::string> failure;
  call.limit.reset();
  call.on_body = [&](std::string_view bytes) {
    const auto lines = split(partial += bytes, '\n');
    for (const std::string_view line : std::span(lines).first(lines.size() - 1)) {
      const Json message = Json::parse(line);
      if (message["errorDetail"].is_object()) failure = message["errorDetail"]["message"].text();
      on_message(message);
    }
    partial = std::string(lines.back());
  };
  api_.send(call);
  if (failure) fail(code, api_.masked(*failure, call));
}

}  // namespace sandfork::docker
