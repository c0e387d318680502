#include "base/http/acceptor.hpp"

#include <algorithm>
#include <list>
#include <thread>
#include <vector>

#include "base/errors.hpp"
#include "base/net/socket.hpp"

namespace sandfork::http {

using namespace std::chrono_literals;

class Visits {
 public:
  Visits() = default;
  Visits(const Visits&) = delete;
  Visits& operator=(const Visits&) = delete;
  ~Visits() {
    for (Entry& entry : entries_) entry.close();
  }

  /// Tells those whose clients hang up meanwhile.
  void await_newcomer(const Fd& listener, const std::stop_token& stop) {
    for (;;) {
      forget_finished();
      std::vector fds{pollfd{listener.get(), POLLIN, 0}};
      for (const Entry& entry : entries_)
        fds.push_back(
            {entry.visit.stop_.stop_requested() ? -1 : entry.visit.socket(), POLLRDHUP, 0});
      wait_for(fds, {.stop = stop});
      auto polled = fds.begin();
      for (const Entry& entry : entries_) {
        if ((++polled)->revents != 0) entry.visit.stop_.request_stop();
      }
      if (fds[0].revents != 0) return;
    }
  }

  /// Closes the one that has been idle for longest, if need be.
  bool make_room(std::size_t most) {
    const auto is_open = [](const Entry& entry) { return !entry.is_closed; };
    if (std::cmp_less(std::ranges::count_if(entries_, is_open), most)) return true;
    Entry& idlest = *std::ranges::min_element(entries_, {}, &Entry::idle_since);
    if (idlest.idle_since() == Visit::kBusy) return false;
    idlest.close();
    return true;
  }

  void add(Fd socket, const std::function<void(Visit&)>& serve) {
    Entry& entry = entries_.emplace_back(std::move(socket));
    ScopeGuard unless_started([&] { entries_.pop_back(); });
    entry.thread = std::jthread([&entry, &serve] {
      best_effort([&] { serve(entry.visit); });
      entry.is_finished = true;
      entry.close();
    });
    unless_started.dismiss();
  }

  void wind_down(Deadline deadline) {
    for (const Entry& entry : entries_) entry.visit.stop_.request_stop();
    const auto is_busy = [](const Entry& entry) {
      return !entry.is_closed && entry.idle_since() == Visit::kBusy;
    };
    while (std::ranges::any_of(entries_, is_busy) && !has_passed(deadline)) sleep_for(5ms);
  }

 private:
  struct Entry {
    explicit Entry(Fd socket) : visit(std::move(socket)) {}
    Clock::time_point idle_since() const {
      return is_closed ? Visit::kBusy : visit.idle_since_.load();
    }
    void close() {
      is_closed = true;
      ::shutdown(visit.socket(), SHUT_RDWR);
    }

    Visit visit;
    std::atomic<bool> is_closed = false;
    std::atomic<bool> is_finished = false;
    std::jthread thread;
  };

  void forget_finished() {
    entries_.remove_if([](const Entry& entry) { return entry.is_finished.load(); });
  }

  std::list<Entry> entries_;
};

void accept_until(const std::stop_token& stop, const Fd& listener, const Admission& admission,
                  const std::function<void(Visit&)>& serve) {
  Visits visits;
  while (!stop.stop_requested()) {
    try {
      visits.await_newcomer(listener, stop);
      Fd socket = own(accept_from(listener).release(), "accept a connection");
      if (visits.make_room(admission.most)) {
        visits.add(std::move(socket), serve);
      } else if (admission.refuse) {
        admission.refuse(socket.get());
      }
    } catch (const std::exception&) {
      // Stopped, or out of descriptors or threads for now.
      std::this_thread::sleep_for(stop.stop_requested() ? 0ms : 10ms);
    }
  }
  visits.wind_down(deadline_after(admission.grace));
}

}  // namespace sandfork::http
