#include "remote/guest/server.hpp"

#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>

#include "base/errors.hpp"
#include "remote/guest/door.hpp"

namespace sandfork::guest {
namespace {

using namespace std::chrono_literals;

/// A host that has said nothing for this long is taken to be gone.
constexpr auto kLease = 1h;
constexpr std::size_t kMostEnded = 8192;

Fd catch_terminate_signal() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  return own(::signalfd(-1, &signals, SFD_CLOEXEC), "catch SIGTERM");
}

}  // namespace

Server::Server(Fd door, uid_t login) : door_(std::move(door)), login_(login), machine_(login) {}

void Server::add_client(Fd socket) { clients_.push_back({Channel(std::move(socket))}); }

void Server::run() {
  const Fd terminate_signal = catch_terminate_signal();
  for (bool is_leaving = false; !is_leaving;) {
    exec::PollSet set;
    machine_.watch(set);
    for (auto& [id, conversation] : open_) {
      conversation.watch(set);
      set.wake_at(conversation.last_heard() + kLease);
    }
    for (Client& client : clients_) {
      const short events = client.channel.has_backlog() ? POLLIN | POLLOUT : POLLIN;
      set.watch(client.channel.fd(), events, [&] { hear(client); });
      set.wake_at(answer_due(client));
    }
    set.watch(door_.get(), POLLIN, [this] {
      while (Fd socket = admit(door_, login_)) add_client(std::move(socket));
    });
    set.watch(terminate_signal.get(), POLLIN, [&] { is_leaving = true; });
    set.dispatch();

    machine_.advance();
    for (Client& client : clients_) answer_if_due(client);
    clients_.remove_if([](const Client& client) { return !client.channel; });
    retire_conversations();
  }
  machine_.end_processes({ErrorCode::conflict, "the sandbox was stopped"});
}

void Server::hear(Client& client) {
  try {
    const bool is_open = client.channel.flush() && client.channel.fill();
    while (const auto frame = client.channel.take()) {
      frame->is<Login>() ? machine_.set_variables(frame->as<Login>().env)
                         : begin(client, frame->as<Exchange>());
    }
    if (!is_open) client = {};
  } catch (const std::exception&) {
    client = {};
  }
}

void Server::begin(Client& client, Exchange exchange) {
  Conversation* conversation = find(exchange.conversation);
  if (conversation == nullptr && exchange.input_offset == 0 && exchange.output_offset == 0) {
    auto [ours, theirs] = make_socket_pair();
    machine_.add_caller(Channel(std::move(theirs)));
    conversation = &open_.emplace(exchange.conversation, std::move(ours)).first->second;
  }
  if (conversation != nullptr) conversation->hear(exchange);
  std::string().swap(exchange.input);
  client.deadline = deadline_after(exchange.wait_ms * 1ms);
  client.exchange = std::move(exchange);
}

Conversation* Server::find(const std::string& id) {
  for (Conversations* kind : {&open_, &ended_}) {
    if (const auto found = kind->find(id); found != kind->end()) return &found->second;
  }
  return nullptr;
}

Deadline Server::answer_due(const Client& client) {
  if (!client.exchange) return std::nullopt;
  const Conversation* conversation = find(client.exchange->conversation);
  if (conversation == nullptr) return Clock::now();
  Deadline ready = conversation->ready_since(*client.exchange);
  if (!ready) return client.deadline;
  if (client.exchange->awaits_output && conversation->has_room())
    *ready += client.exchange->linger_ms * 1ms;
  return std::min(ready, client.deadline);
}

void Server::answer_if_due(Client& client) {
  if (!client.exchange || !has_passed(answer_due(client))) return;
  const Conversation* conversation = find(client.exchange->conversation);
  client.channel.queue(conversation != nullptr ? conversation->answer()
                                               : Exchanged{.is_lost = true});
  client.exchange.reset();
  if (!client.channel.flush()) client = {};
}

void Server::retire_conversations() {
  for (auto next = open_.begin(); next != open_.end();) {
    const auto each = next++;
    if (each->second.has_ended()) {
      ended_order_.push_back(each->first);
      ended_.insert(open_.extract(each));
    } else if (has_passed(each->second.last_heard() + kLease)) {
      open_.erase(each);
    }
  }
  for (; ended_order_.size() > kMostEnded; ended_order_.pop_front())
    ended_.erase(ended_order_.front());
}

}  // namespace sandfork::guest
