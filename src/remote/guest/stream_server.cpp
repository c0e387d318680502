#include "remote/guest/stream_server.hpp"

#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>

#include "remote/guest/sockets.hpp"

namespace sandfork::guest {
namespace {

using namespace std::chrono_literals;

/// A stream that has had no request for this long is dropped, since its host must be gone.
constexpr auto kLease = 1h;
constexpr std::size_t kMostEnded = 8192;

Fd catch_terminate_signal() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  return own(::signalfd(-1, &signals, SFD_CLOEXEC), "catch SIGTERM");
}

}  // namespace

StreamServer::StreamServer(Fd listener, uid_t login)
    : listener_(std::move(listener)), login_(login), handler_(login) {}

void StreamServer::add_client(Fd socket) { clients_.push_back({Channel(std::move(socket))}); }

void StreamServer::run() {
  const Fd terminate_signal = catch_terminate_signal();
  for (bool is_exiting = false; !is_exiting;) {
    exec::PollSet set;
    handler_.watch(set);
    for (auto& [id, stream] : open_) {
      stream.watch(set);
      set.wake_at(stream.last_request() + kLease);
    }
    for (Client& client : clients_) {
      const short events = client.channel.has_backlog() ? POLLIN | POLLOUT : POLLIN;
      set.watch(client.channel.fd(), events, [&] { receive(client); });
      set.wake_at(reply_due(client));
    }
    set.watch(listener_.get(), POLLIN, [this] {
      while (Fd socket = accept_client(listener_, login_)) add_client(std::move(socket));
    });
    set.watch(terminate_signal.get(), POLLIN, [&] { is_exiting = true; });
    set.dispatch();

    handler_.advance();
    for (Client& client : clients_) reply_if_due(client);
    clients_.remove_if([](const Client& client) { return !client.channel; });
    retire_streams();
  }
  handler_.end_processes({ErrorCode::conflict, "the sandbox was stopped"});
}

void StreamServer::receive(Client& client) {
  try {
    const bool is_open = client.channel.flush() && client.channel.fill();
    while (const auto frame = client.channel.take()) {
      frame->is<SetVariables>() ? handler_.set_variables(frame->as<SetVariables>().env)
                                : apply_request(client, frame->as<StreamRequest>());
    }
    if (!is_open) client = {};
  } catch (const std::exception&) {
    client = {};
  }
}

void StreamServer::apply_request(Client& client, StreamRequest request) {
  GuestStream* stream = find(request.stream_id);
  if (stream == nullptr && request.input_offset == 0 && request.output_offset == 0) {
    auto [ours, theirs] = make_socket_pair();
    handler_.add_client(Channel(std::move(theirs)));
    stream = &open_.emplace(request.stream_id, std::move(ours)).first->second;
  }
  if (stream != nullptr) stream->receive(request);
  std::string().swap(request.input);
  client.deadline = deadline_after(request.wait_ms * 1ms);
  client.request = std::move(request);
}

GuestStream* StreamServer::find(const std::string& id) {
  for (Streams* kind : {&open_, &ended_}) {
    if (const auto found = kind->find(id); found != kind->end()) return &found->second;
  }
  return nullptr;
}

Deadline StreamServer::reply_due(const Client& client) {
  if (!client.request) return std::nullopt;
  const GuestStream* stream = find(client.request->stream_id);
  if (stream == nullptr) return Clock::now();
  Deadline ready = stream->ready_since(*client.request);
  if (!ready) return client.deadline;
  if (client.request->awaits_output && stream->has_room())
    *ready += client.request->linger_ms * 1ms;
  return std::min(ready, client.deadline);
}

void StreamServer::reply_if_due(Client& client) {
  if (!client.request || !has_passed(reply_due(client))) return;
  const GuestStream* stream = find(client.request->stream_id);
  client.channel.queue(stream != nullptr ? stream->reply() : StreamReply{.is_lost = true});
  client.request.reset();
  if (!client.channel.flush()) client = {};
}

void StreamServer::retire_streams() {
  for (auto next = open_.begin(); next != open_.end();) {
    const auto each = next++;
    if (each->second.has_ended()) {
      ended_order_.push_back(each->first);
      ended_.insert(open_.extract(each));
    } else if (has_passed(each->second.last_request() + kLease)) {
      open_.erase(each);
    }
  }
  for (; ended_order_.size() > kMostEnded; ended_order_.pop_front())
    ended_.erase(ended_order_.front());
}

}  // namespace sandfork::guest
