#include "evals/ray/ray_executor.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/once.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/ray/node_inputs.hpp"
#include "evals/ray/snapshot_transfer.hpp"

namespace sandfork::ray {
namespace {

using Pairing = evals::RunPlan::Pairing;

constexpr int kConnectionFd = 3;
constexpr std::chrono::seconds kTimeToCancel{30};

/// Prefers the virtual environment that sandfork is installed in, even if it is not activated.
std::string default_python() {
  const auto prefix = std::filesystem::path(helper_folder()).parent_path().parent_path();
  return std::filesystem::exists(prefix / "pyvenv.cfg") ? prefix / "bin/python3" : "python3";
}

std::string find_python() {
  const std::string name = environment_variable("SANDFORK_PYTHON").value_or(default_python());
  const auto path = name.find('/') == std::string::npos ? find_program(name) : name;
  if (!path)
    fail(ErrorCode::unsupported, "--ray needs Python, and there is no " + quote(name) +
                                     "; export SANDFORK_PYTHON to name the one that has Ray");
  return *path;
}

Child start_python(const std::string& address, const Fd& connection) {
  // -P keeps the project's modules from shadowing others. Our stdout is reserved for results.
  return Child::spawn({find_python(), "-P", "-m", "sandfork._ray_driver", address},
                      {.fds = {{STDOUT_FILENO, STDERR_FILENO},
                               {STDERR_FILENO, STDERR_FILENO},
                               {kConnectionFd, connection.get()}}});
}

/// The connection to a Ray cluster, through a Python process because Ray's driver is in Python.
/// python/sandfork/_ray_driver.py is the other end, and describes the messages. It is safe to share
/// between threads. Destroying it cancels the requests that are under way.
class RayDriver {
 public:
  /// Returns once the cluster is connected.
  RayDriver(const std::string& address, const std::stop_token& stop)
      : RayDriver(address, make_socket_pair()) {
    ScopeGuard unless_connected([this] { python_.signal_group(SIGKILL); });
    const Json hello = receive({.stop = stop}).head;
    if (hello.is_null())
      fail(ErrorCode::unsupported,
           "--ray needs a Python that has the packages sandfork and ray, and " +
               quote(find_python()) +
               " does not; install them, or export SANDFORK_PYTHON to name another");
    if (hello["failure"].is_text())
      fail(ErrorCode::unavailable, printable(hello["failure"].text()));
    nodes_ = hello["nodes"].count();
    cpus_ = hello["cpus"].count();
    unless_connected.dismiss();
    reader_ = std::jthread([this](const std::stop_token& end) { pass_on_answers(end); });
  }

  RayDriver(const RayDriver&) = delete;
  RayDriver& operator=(const RayDriver&) = delete;
  ~RayDriver() {
    reader_ = {};
    ::shutdown(connection_.get(), SHUT_WR);
    succeeds([this] {
      const WaitContext wait{deadline_after(kTimeToCancel)};
      while (!receive(wait).head.is_null()) {
      }
    });
  }

  /// The size of the cluster at the time of connecting.
  std::size_t nodes() const { return nodes_; }
  std::size_t cpus() const { return cpus_; }

  /// Stores the files in the cluster, and returns the number by which requests name them.
  std::size_t put_files(const std::string& files) {
    std::unique_lock lock(mutex_);
    const std::size_t number = ++last_number_;
    lock.unlock();
    send(Json::object({{"files", number}}), files);
    return number;
  }

  /// Waits until a node has run the request, and returns its response. Ray prefers a node that has
  /// run one with the same `start`. Throws `evals::ExecutorOutage` if the cluster is lost, and
  /// another error if no node has run this request.
  std::string execute(const std::string& request, std::size_t files, const std::string& start,
                      const TaskOptions& options) {
    WaitContext{.stop = options.stop}.require();
    std::unique_lock lock(mutex_);
    if (!failure_.empty()) throw evals::ExecutorOutage(ErrorCode::unavailable, failure_);
    const std::size_t number = ++last_number_;
    awaited_[number].on_progress = options.on_progress;
    std::future<Message> future = awaited_[number].answer.get_future();
    lock.unlock();
    const std::stop_callback give_up(options.stop, [&] { settle(number, {}); });
    send(Json::object({{"order", number}, {"files", files}, {"start", start}}), request);

    Message answer = future.get();
    if (answer.head.is_null()) fail(ErrorCode::cancelled, "cancelled");
    if (answer.head["lost"].is_text())
      fail(ErrorCode::unavailable, printable(answer.head["lost"].text()));
    return std::move(answer.body);
  }

 private:
  struct Message {
    Json head;
    std::string body{};
  };

  struct Awaited {
    std::promise<Message> answer;
    OnProgress on_progress;
  };

  RayDriver(const std::string& address, std::pair<Fd, Fd> connection)
      : connection_(std::move(connection.first)),
        python_(start_python(address, connection.second)) {}

  /// Returns a null head once the driver has closed the connection.
  Message receive(const WaitContext& wait) {
    for (std::string piece(kChunkSize, '\0');;) {
      if (const std::size_t end = unread_.find('\n'); end != std::string::npos) {
        const Json head = Json::parse(std::string_view(unread_).substr(0, end));
        const std::size_t size = head["size"].count();
        if (unread_.size() > end + size) {
          Message message{head, unread_.substr(end + 1, size)};
          unread_.erase(0, end + 1 + size);
          return message;
        }
      }
      while (!wait_for(connection_.get(), POLLIN, wait)) wait.require();
      const std::size_t count = read_some(connection_.get(), piece, "what Ray's driver says");
      if (count == 0) return {};
      unread_.append(piece, 0, count);
    }
  }

  void send(const Json& head, const std::string& body) {
    const std::scoped_lock lock(sending_);
    // If the driver has gone, the reader hears of it too.
    succeeds([&] {
      write_all(connection_.get(), head.with({{"size", body.size()}}).dump() + "\n", "a request");
      write_all(connection_.get(), body, "a request");
    });
  }

  void pass_on_answers(const std::stop_token& stop) {
    std::string failure = "the connection to the Ray cluster is lost";
    best_effort([&] {
      for (Message next = receive({.stop = stop}); !next.head.is_null();
           next = receive({.stop = stop})) {
        if (next.head["failure"].is_text()) {
          failure = next.head["failure"].text();
          return;
        }
        const std::size_t number = next.head["order"].count();
        next.head["notice"].is_text() ? tell(number, next.head["notice"].text())
                                      : settle(number, std::move(next));
      }
    });
    const std::scoped_lock lock(mutex_);
    failure_ = printable(failure);
    for (auto& [number, request] : std::exchange(awaited_, {}))
      request.answer.set_exception(
          std::make_exception_ptr(evals::ExecutorOutage(ErrorCode::unavailable, failure_)));
  }

  void settle(std::size_t number, Message answer) {
    const std::scoped_lock lock(mutex_);
    if (auto entry = awaited_.extract(number)) entry.mapped().answer.set_value(std::move(answer));
  }

  void tell(std::size_t number, const std::string& notice) {
    // The lock keeps the request's caller waiting, and so its callback valid.
    const std::scoped_lock lock(mutex_);
    if (const auto request = awaited_.find(number); request != awaited_.end())
      request->second.on_progress({Progress::Kind::notice, printable(notice)});
  }

  Fd connection_;
  Child python_;
  std::string unread_;
  std::size_t nodes_ = 0;
  std::size_t cpus_ = 0;
  std::mutex sending_;
  std::mutex mutex_;
  std::size_t last_number_ = 0;
  std::map<std::size_t, Awaited> awaited_;
  /// Why no more answers will come.
  std::string failure_;
  std::jthread reader_;
};

void require_portable(const Pairing& pairing) {
  const Experiment& experiment = pairing.candidate->experiment;
  const std::string who = "the experiment " + quote(experiment.name);
  const std::string provider = pairing.eval->provider_for(experiment).name();
  if (provider != "local")
    fail(ErrorCode::unsupported, "--ray runs sandboxes on the cluster's nodes, and " + who +
                                     " runs them on " + provider + "; add --provider local");
  if (!experiment.model.record.empty())
    fail(ErrorCode::unsupported,
         who + " records its model's answers in a file of this machine, so it cannot use --ray");
}

class RayExecutor final : public evals::RemoteExecutor {
 public:
  explicit RayExecutor(RayOptions options) : options_(std::move(options)) {}

  std::size_t begin(const evals::RunPlan& plan, const EvalOptions& options) override {
    project_ = options.project.project;
    has_tasks_ = !options.tasks.empty();
    for (const Pairing& pairing : plan.pairings) {
      require_portable(pairing);
      require_contained(pairing.eval->folder(), {project_ / ".", options.tasks});
      shared_requests_[&pairing];
    }
    const auto tell = [&](Progress::Kind kind, const std::string& text) {
      if (options.on_progress) options.on_progress({kind, text});
    };
    tell(Progress::Kind::step, "Connecting to Ray");
    ray_ = std::make_unique<RayDriver>(options_.address, options.stop);
    tell(Progress::Kind::notice, "nodes in the cluster: " + std::to_string(ray_->nodes()) +
                                     "; CPUs: " + std::to_string(ray_->cpus()));
    // If the cluster has no CPUs yet, the waiting attempts make an autoscaler add nodes.
    return options_.parallel.value_or(ray_->cpus() > 0 ? std::min(ray_->cpus(), kMostAtOnce)
                                                       : options.parallel);
  }

  Attempt make(const Pairing& pairing, const evals::StartPoint& start, const Attempt& begun,
               const TaskOptions& options) override {
    const SharedRequest& shared = shared_requests_.at(&pairing).get(
        [&] { return make_shared_request(pairing, start, options); });
    NodeRequest request = shared.request;
    request.attempt = evals::to_json(begun).dump();
    request.setup = begun.setup;
    const auto response = wire::decode<NodeResponse>(
        ray_->execute(wire::encode(request), shared.files, start.snapshot, options));
    for (const std::string& notice : response.notices)
      options.on_progress({Progress::Kind::notice, printable(notice)});
    for (const std::string& descriptor : response.descriptors) {
      try {
        adopt(start.environment.provider, descriptor, evals::new_snapshot_name(begun.run));
      } catch (const Error& error) {
        // The verdict is paid for, so it is kept even if a snapshot cannot be.
        options.on_progress({Progress::Kind::notice, "a turn of attempt " +
                                                         std::to_string(begun.number) +
                                                         " cannot be opened: " + error.what()});
      }
    }
    if (response.record.empty()) {
      Attempt attempt = evals::attempt_from_json(Json::parse(response.result));
      attempt.setup = begun.setup;
      evals::write_attempt(project_, attempt);
      return attempt;
    }
    return keep(response.record, evals::folder_of(project_, begun));
  }

 private:
  /// What the attempts of one pairing have in common.
  struct SharedRequest {
    NodeRequest request;
    std::size_t files;
  };

  SharedRequest make_shared_request(const Pairing& pairing, const evals::StartPoint& start,
                                    const TaskOptions& options) {
    const ModelOptions& model = pairing.candidate->experiment.model;
    const fs::path eval = pairing.eval->folder();
    const bool is_task = has_tasks_ || !fs::exists(eval / "eval.toml");
    return {{.release = SANDFORK_VERSION,
             .project = path_for_node(project_),
             .task = is_task ? path_for_node(eval) : "",
             .script = path_for_node(model.script),
             .replay = path_for_node(model.replay),
             .variables = variables_for(project_, pairing),
             .repository = options_.repository,
             .start = start.snapshot.empty() ? "" : push_start(start, options),
             .image_user = start.image.user,
             .entrypoint = start.image.entrypoint},
            ray_->put_files(wire::encode(gather_files(project_, pairing)))};
  }

  std::string push_start(const evals::StartPoint& start, const TaskOptions& options) const {
    try {
      Backoff backoff = backoff_for_registry();
      return push_with_retries(start.environment.provider, start.snapshot, options_.repository,
                               true, backoff, options);
    } catch (const Error& error) {
      // A fault of this template's files costs only its attempts. Others would error every one.
      // With skopeo installed, `unsupported` means a file name that an OCI image cannot hold.
      using enum ErrorCode;
      if (error.code() == cancelled || error.code() == exhausted ||
          (error.code() == unsupported && find_program("skopeo")))
        throw;
      throw evals::ExecutorOutage(error.code(), error.what());
    }
  }

  static Attempt keep(const std::map<std::string, std::string>& record, const fs::path& path) {
    const Fd folder = evals::make_empty_record(path);
    for (const auto& [name, content] : record) {
      if (!is_plain_name(name)) wire::fail_malformed();
      if (name != evals::kResultFile) replace_file(folder.get(), name, content);
    }
    replace_file(folder.get(), evals::kResultFile, record.at(evals::kResultFile));
    return read_attempt(path);
  }

  RayOptions options_;
  fs::path project_;
  bool has_tasks_ = false;
  /// The map has all its keys before any thread starts.
  std::map<const Pairing*, Once<SharedRequest>> shared_requests_;
  std::unique_ptr<RayDriver> ray_;
};

}  // namespace

std::unique_ptr<evals::RemoteExecutor> ray_executor(const RayOptions& options) {
  if (trimmed(options.address).empty())
    fail_input("the address of a Ray cluster is HOST:PORT, or auto");
  validate_repository(options.repository);
  return std::make_unique<RayExecutor>(options);
}

}  // namespace sandfork::ray
