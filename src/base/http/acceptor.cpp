#include "base/http/acceptor.hpp"

#include <algorithm>
#include <list>
#include <thread>
#include <vector>

#include "base/errors.hpp"
#include "base/net/socket.hpp"

namespace sandfork::http {

class ConnectionSet {
 public:
  ConnectionSet() = default;
  ConnectionSet(const ConnectionSet&) = delete;
  ConnectionSet& operator=(const ConnectionSet&) = delete;
  ~ConnectionSet() {
    for (Entry& entry : entries_) entry.close();
  }

  /// Waits for a new connection. Meanwhile it stops the connections whose clients hang up.
  void await_connection(const Fd& listener, const std::stop_token& stop) {
    for (;;) {
      forget_finished();
      std::vector fds{pollfd{listener.get(), POLLIN, 0}};
      for (const Entry& entry : entries_)
        fds.push_back({entry.connection.stop_.stop_requested() ? -1 : entry.connection.socket(),
                       POLLRDHUP, 0});
      wait_for(fds, {.stop = stop});
      auto polled = fds.begin();
      for (const Entry& entry : entries_) {
        if ((++polled)->revents != 0) entry.connection.stop_.request_stop();
      }
      if (fds[0].revents != 0) return;
    }
  }

  /// Closes the connection that has been idle longest, if need be. Returns false if all are busy.
  bool make_room(std::size_t most) {
    const auto is_open = [](const Entry& entry) { return !entry.is_closed; };
    if (std::cmp_less(std::ranges::count_if(entries_, is_open), most)) return true;
    Entry& idlest = *std::ranges::min_element(entries_, {}, &Entry::idle_since);
    if (idlest.idle_since() == AcceptedConnection::kBusy) return false;
    idlest.close();
    return true;
  }

  void add(Fd socket, const std::function<void(AcceptedConnection&)>& serve) {
    Entry& entry = entries_.emplace_back(std::move(socket));
    ScopeGuard unless_started([&] { entries_.pop_back(); });
    entry.thread = std::jthread([&entry, &serve] {
      // Handlers answer their own errors, so a failure here means that the connection broke.
      succeeds([&] { serve(entry.connection); });
      entry.is_finished = true;
      entry.close();
    });
    unless_started.dismiss();
  }

  void stop_all(Deadline deadline) {
    for (const Entry& entry : entries_) entry.connection.stop_.request_stop();
    const auto is_busy = [](const Entry& entry) {
      return !entry.is_closed && entry.idle_since() == AcceptedConnection::kBusy;
    };
    while (std::ranges::any_of(entries_, is_busy) && !has_passed(deadline)) sleep_for(5ms);
  }

 private:
  struct Entry {
    explicit Entry(Fd socket) : connection(std::move(socket)) {}
    Clock::time_point idle_since() const {
      return is_closed ? AcceptedConnection::kBusy : connection.idle_since_.load();
    }
    void close() {
      is_closed = true;
      ::shutdown(connection.socket(), SHUT_RDWR);
    }

    AcceptedConnection connection;
    std::atomic<bool> is_closed = false;
    std::atomic<bool> is_finished = false;
    std::jthread thread;
  };

  void forget_finished() {
    entries_.remove_if([](const Entry& entry) { return entry.is_finished.load(); });
  }

  std::list<Entry> entries_;
};

void accept_until(const std::stop_token& stop, const Fd& listener, const ConnectionLimits& limits,
                  const std::function<void(AcceptedConnection&)>& serve) {
  ConnectionSet connections;
  while (!stop.stop_requested()) {
    try {
      connections.await_connection(listener, stop);
      Fd socket = own(accept_from(listener).release(), "accept a connection");
      if (connections.make_room(limits.most)) {
        connections.add(std::move(socket), serve);
      } else if (limits.refuse) {
        limits.refuse(socket.get());
      }
    } catch (const std::exception&) {
      // The server was stopped, or is out of descriptors or threads for the moment.
      std::this_thread::sleep_for(stop.stop_requested() ? 0ms : 10ms);
    }
  }
  connections.stop_all(deadline_after(limits.grace));
}

}  // namespace sandfork::http
