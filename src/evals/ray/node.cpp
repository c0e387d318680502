// The program that a Ray task runs: it makes one attempt, on the node's own store.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include <sandfork/local.hpp>

#include "api/state.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "environments/cache.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/core/fault_attribution.hpp"
#include "evals/ray/node_inputs.hpp"
#include "evals/ray/protocol.hpp"
#include "evals/ray/snapshot_transfer.hpp"
#include "local/common/store/shared_snapshots.hpp"

namespace sandfork::ray {
namespace {

std::string read_exactly(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::span<char> rest(bytes); !rest.empty();) {
    const std::size_t got = read_some(STDIN_FILENO, rest, "the request");
    if (got == 0) fail(ErrorCode::cancelled, "the request is cut short");
    rest = rest.subspan(got);
  }
  return bytes;
}

std::string read_piece() {
  return read_exactly(wire::Decoder(read_exactly(sizeof(std::uint64_t))).next<std::uint64_t>());
}

/// A locked folder for one attempt's files. Its name replaces the run's id in the names of the
/// attempt's snapshots, so the next attempt can clean up after one that was killed.
class AttemptFolder {
 public:
  explicit AttemptFolder(Provider provider)
      : provider_(std::move(provider)),
        path_(Internals::home_of(provider_) / "attempts" / random_id("node")),
        parent_(make_dirs(AT_FDCWD, path_.parent_path(), {.mode = 0700})) {
    const Lock no_others = Lock::acquire(parent_.get(), ".");
    for (const std::string& other : list_dir(parent_.get())) {
      if (const auto dead = Lock::try_acquire(parent_.get(), other))
        best_effort([&] { clear(other); });
    }
    make_dirs(parent_.get(), name());
    held_.emplace(Lock::acquire(parent_.get(), name()));
  }
  AttemptFolder(const AttemptFolder&) = delete;
  AttemptFolder& operator=(const AttemptFolder&) = delete;
  ~AttemptFolder() {
    best_effort([this] { remove_tree(parent_.get(), name()); });
  }

  std::string name() const { return path_.filename(); }
  int fd() const { return held_.value().fd(); }  // NOLINT(*-unchecked-optional-access)
  /// Maps a path of `ProjectFiles` to its copy in this folder. An empty path stays empty.
  fs::path mirror(const fs::path& path) const {
    return path.empty() ? path : path_ / path.relative_path();
  }

 private:
  void clear(const std::string& name) const {
    for (const Snapshot& snapshot : provider_.list_snapshots()) {
      if (snapshot.name.starts_with(evals::snapshot_prefix(name)))
        provider_.delete_snapshot(snapshot);
    }
    remove_tree(parent_.get(), name);
  }

  Provider provider_;
  fs::path path_;
  Fd parent_;
  std::optional<Lock> held_;
};

class NodeAttempt {
 public:
  NodeAttempt(NodeRequest request, std::stop_token stop)
      : request_(std::move(request)),
        attempt_(evals::attempt_from_json(Json::parse(request_.attempt, Json::kAnyNumberOfValues))),
        task_{std::move(stop), [this](const Progress& progress) {
                if (progress.kind == Progress::Kind::notice)
                  response_.notices.push_back(progress.text);
              }} {}
  NodeAttempt(const NodeAttempt&) = delete;
  NodeAttempt& operator=(const NodeAttempt&) = delete;
  ~NodeAttempt() = default;

  /// Keeps `if_it_fails` at what an exception would mean at each point.
  NodeResponse run(const ProjectFiles& files, NodeStatus& if_it_fails) {
    lay_out(files, folder_.fd());
    if_it_fails = NodeStatus::unreadable;
    const Task task = with_request_variables([this] { return read_task(); });
    if_it_fails = NodeStatus::unfit;
    const Lock no_gc = environments::Cache(provider_).begin_use(task_);
    const std::string start = fetch_start();
    if_it_fails = NodeStatus::broken;
    with_request_variables([&] { make_attempt(task, start); });
    std::vector<std::string> snapshots;
    std::ranges::transform(attempt_.turns, std::back_inserter(snapshots), &SavedTurn::snapshot);
    std::erase(snapshots, "");
    const ScopeGuard keep_none([&] {
      for (const std::string& id : snapshots) provider_.delete_snapshot(id);
    });
    WaitContext{.stop = task_.stop}.require();
    push_turns();
    try {
      read_record();
    } catch (const std::exception& error) {
      // The node's disk may be full. Grading again would need the transcript and the patch.
      attempt_.is_regradable = false;
      response_.record.clear();
      response_.result = evals::to_json(attempt_).dump();
      response_.notices.push_back("attempt " + std::to_string(attempt_.number) +
                                  " keeps its verdict, but not its transcript: " + error.what());
    }
    return std::move(response_);
  }

 private:
  struct Task {
    evals::Candidate candidate;
    std::shared_ptr<const evals::Eval> eval;
    EnvironmentOptions environment;
  };

  /// Sets the request's variables only while `action` runs, since skopeo needs the node's own.
  template <class Action>
  std::invoke_result_t<Action> with_request_variables(const Action& action) const {
    const Variables own = exchange_variables(request_.variables);
    const ScopeGuard restore([&] { exchange_variables(own); });
    return action();
  }

  /// Rewrites the paths in a message to the ones on the user's machine.
  std::string without_mirror(const std::string& text) const {
    return replace_all(text, folder_.mirror("/").native(), "/");
  }

  /// Creating a sandbox fetches the snapshot's files. It also shows that sandboxes work here: if
  /// they did not, this node would take attempt after attempt, and error each at once.
  std::string fetch_start() const {
    if (request_.start.empty()) return "";
    const Snapshot start = adopt_as_cache(provider_, request_.start);
    // The request's variables are not in force yet, and this sandbox needs none of their values.
    const Env unread = store::SharedSnapshot::parse(request_.start).snapshot.settings.host_env;
    const Sandbox probe = create_sandbox({.provider = provider_,
                                          .from = start,
                                          .env = unread,
                                          .network = NetworkPolicy{NetworkMode::deny_all},
                                          .stop = task_.stop});
    return start.id;
  }

  evals::Candidate read_candidate(const ProviderNamed& provider_named) const {
    evals::Candidate candidate{evals::find_experiment(
        attempt_.experiment,
        {read_project(folder_.mirror(request_.project), provider_named), provider_named})};
    Experiment& experiment = candidate.experiment;
    experiment.model.script = folder_.mirror(request_.script);
    experiment.model.replay = folder_.mirror(request_.replay);
    experiment.model.record.clear();
    return candidate;
  }

  Task read_task() const {
    const ProviderNamed here = [provider = provider_](const std::string&) { return provider; };
    const auto is_it = [this](const std::string& name) { return name == attempt_.eval; };
    try {
      const evals::Candidate candidate = read_candidate(here);
      const auto eval =
          (request_.task.empty() ? evals::read_evals(folder_.mirror(request_.project), here, is_it)
                                 : evals::read_tasks(folder_.mirror(request_.task), is_it))
              .at(0);
      return {candidate, eval, eval->environment_for(candidate.experiment)};
    } catch (const Error& error) {
      fail(error.code(), without_mirror(error.what()));
    }
  }

  void make_attempt(const Task& task, const std::string& snapshot) {
    const evals::StartPoint start{
        .environment = task.environment,
        .snapshot = snapshot,
        .image = {.user = request_.image_user, .entrypoint = request_.entrypoint}};

    const std::string run = std::exchange(attempt_.run, folder_.name());
    attempt_.setup = request_.setup;
    attempt_.started = std::chrono::system_clock::now();
    evals::make_attempt(*task.eval, task.candidate, start, attempt_, task_);
    task.eval->mask_for(task.candidate.experiment).apply(attempt_);
    attempt_.reason = without_mirror(attempt_.reason);
    attempt_.duration = std::chrono::system_clock::now() - attempt_.started;
    attempt_.run = run;
  }

  /// The verdict is paid for, so it is kept even if a snapshot cannot be.
  void push_turns() {
    Backoff backoff = backoff_for_registry();
    for (SavedTurn& turn : attempt_.turns) {
      if (turn.snapshot.empty()) continue;
      try {
        response_.descriptors.push_back(push_with_retries(
            provider_, turn.snapshot, request_.repository, false, backoff, task_));
      } catch (const std::exception&) {
        const Error error = current_error();
        if (error.code() == ErrorCode::cancelled) throw;
        response_.notices.push_back("a turn of attempt " + std::to_string(attempt_.number) +
                                    " cannot be opened: " + error.what());
        turn.snapshot.clear();
        if (&turn == &attempt_.turns.back()) attempt_.is_regradable = false;
      }
    }
  }

  void read_record() {
    const fs::path project = folder_.mirror(request_.project);
    evals::write_attempt(project, attempt_);
    const Fd folder = open_dir(AT_FDCWD, evals::folder_of(project, attempt_));
    for (const std::string& name : list_dir(folder.get()))
      response_.record[name] = read_all(open_at(folder.get(), name).get(), UINT32_MAX, name);
  }

  NodeRequest request_;
  Provider provider_ = local();
  AttemptFolder folder_{provider_};
  Attempt attempt_;
  NodeResponse response_;
  TaskOptions task_;
};

NodeResponse serve(NodeStatus& if_it_fails) {
  const std::string request = read_piece();
  const std::string files = read_piece();
  if (const auto release = wire::Decoder(request).next<std::string>(); release != SANDFORK_VERSION)
    fail(ErrorCode::unsupported, "it has sandfork " SANDFORK_VERSION ", not " + printable(release));
  const std::stop_source wanted;
  const std::jthread watcher([&](const std::stop_token& stop) {
    succeeds([&] {
      wait_for(STDIN_FILENO, POLLIN, {.stop = stop});
      wanted.request_stop();
    });
  });
  return NodeAttempt(wire::decode<NodeRequest>(request), wanted.get_token())
      .run(wire::decode<ProjectFiles>(files), if_it_fails);
}

}  // namespace

int run_node() noexcept {
  std::signal(SIGPIPE, SIG_IGN);
  NodeStatus if_it_fails = NodeStatus::unfit;
  try {
    write_all(STDOUT_FILENO, wire::encode(serve(if_it_fails)), "the response");
    return static_cast<int>(NodeStatus::made);
  } catch (...) {
    succeeds([why = current_error()] { write_all(STDOUT_FILENO, why.what(), "the response"); });
    return static_cast<int>(if_it_fails);
  }
}

}  // namespace sandfork::ray
