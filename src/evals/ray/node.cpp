#include "evals/ray/node.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include <sandfork/local.hpp>

#include "agents/adapters/agent_table.hpp"
#include "api/state.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "environments/cache.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/core/blame.hpp"
#include "evals/ray/project_files.hpp"
#include "evals/ray/retrying.hpp"
#include "evals/ray/snapshots.hpp"
#include "evals/ray/variables.hpp"
#include "local/common/store/shipments.hpp"

namespace sandfork::ray {
namespace {

namespace fs = std::filesystem;

std::string read_exactly(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::span<char> rest(bytes); !rest.empty();) {
    const std::size_t got = read_some(STDIN_FILENO, rest, "the order");
    if (got == 0) fail(ErrorCode::cancelled, "the order is cut short");
    rest = rest.subspan(got);
  }
  return bytes;
}

std::string read_piece() {
  return read_exactly(wire::Decoder(read_exactly(sizeof(std::uint64_t))).next<std::uint64_t>());
}

/// A locked folder for one attempt's files. Its name stands for the run in the names of the
/// attempt's snapshots, so the next attempt can clear up after one that was killed.
class Workplace {
 public:
  explicit Workplace(Provider provider)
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
  Workplace(const Workplace&) = delete;
  Workplace& operator=(const Workplace&) = delete;
  ~Workplace() {
    best_effort([this] { remove_tree(parent_.get(), name()); });
  }

  std::string name() const { return path_.filename(); }
  int fd() const { return held_.value().fd(); }  // NOLINT(*-unchecked-optional-access)
  /// Where a path of `ProjectFiles` is here. Empty stays empty.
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

class Node {
 public:
  Node(Order order, std::stop_token stop)
      : order_(std::move(order)),
        attempt_(evals::attempt_from_json(Json::parse(order_.attempt, Json::kAnyNumberOfValues))),
        task_{std::move(stop), [this](const Progress& progress) {
                if (progress.kind == Progress::Kind::notice)
                  outcome_.notices.push_back(progress.text);
              }} {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() = default;

  /// Keeps `if_it_fails` at what an exception would mean at each point.
  Outcome run(const ProjectFiles& files, NodeStatus& if_it_fails) {
    lay_out(files, place_.fd());
    if_it_fails = NodeStatus::unreadable;
    const Task task = with_orders_variables([this] { return read_task(); });
    if_it_fails = NodeStatus::unfit;
    const Lock no_gc = environments::Cache(provider_).begin_use(task_);
    const std::string start = fetch_start();
    if_it_fails = NodeStatus::broken;
    with_orders_variables([&] { make_attempt(task, start); });
    std::vector<std::string> snapshots;
    std::ranges::transform(attempt_.turns, std::back_inserter(snapshots), &SavedTurn::snapshot);
    std::erase(snapshots, "");
    const ScopeGuard keep_none([&] {
      for (const std::string& id : snapshots) provider_.delete_snapshot(id);
    });
    WaitContext{.stop = task_.stop}.require();
    ship_turns();
    try {
      read_record();
    } catch (const std::exception& error) {
      // The node's disk may be full. Grading again would need the transcript and the patch.
      attempt_.is_regradable = false;
      outcome_.record.clear();
      outcome_.result = evals::to_json(attempt_).dump();
      outcome_.notices.push_back("attempt " + std::to_string(attempt_.number) +
                                 " keeps its verdict, but not its transcript: " + error.what());
    }
    return std::move(outcome_);
  }

 private:
  struct Task {
    evals::Candidate candidate;
    std::shared_ptr<const evals::Eval> eval;
    EnvironmentOptions environment;
  };

  /// They are set only meanwhile, since skopeo needs this machine's own.
  template <class Action>
  std::invoke_result_t<Action> with_orders_variables(const Action& action) const {
    const Variables own = exchange_variables(order_.variables);
    const ScopeGuard restore([&] { exchange_variables(own); });
    return action();
  }

  /// A path in a message is to be the user's own.
  std::string without_mirror(const std::string& text) const {
    return replace_all(text, place_.mirror("/").native(), "/");
  }

  /// Creating a sandbox fetches the files. It also shows that sandboxes work here: if they did not,
  /// this node would take attempt after attempt, and error each at once.
  std::string fetch_start() const {
    if (order_.start.empty()) return "";
    const Snapshot start = adopt_for_now(provider_, order_.start);
    // The order's variables are not in force yet, and this sandbox needs none of their values.
    const Env unread = store::Shipment::parse(order_.start).snapshot.settings.host_env;
    const Sandbox trial = create_sandbox({.provider = provider_,
                                          .from = start,
                                          .env = unread,
                                          .network = NetworkPolicy{NetworkMode::deny_all},
                                          .stop = task_.stop});
    return start.id;
  }

  evals::Candidate read_candidate(const ProviderNamed& provider_named) const {
    evals::Candidate candidate{evals::find_experiment(
        attempt_.experiment,
        {read_project(place_.mirror(order_.project), provider_named), provider_named})};
    Experiment& experiment = candidate.experiment;
    experiment.model.script = place_.mirror(order_.script);
    experiment.model.replay = place_.mirror(order_.replay);
    experiment.model.record.clear();
    return candidate;
  }

  Task read_task() const {
    const ProviderNamed here = [provider = provider_](const std::string&) { return provider; };
    const auto is_it = [this](const std::string& name) { return name == attempt_.eval; };
    try {
      const evals::Candidate candidate = read_candidate(here);
      const auto eval =
          (order_.task.empty() ? evals::read_evals(place_.mirror(order_.project), here, is_it)
                               : evals::read_tasks(place_.mirror(order_.task), is_it))
              .at(0);
      return {candidate, eval, eval->environment_for(candidate.experiment)};
    } catch (const Error& error) {
      fail(error.code(), without_mirror(error.what()));
    }
  }

  void make_attempt(const Task& task, const std::string& snapshot) {
    const evals::Start start{.environment = task.environment,
                             .snapshot = snapshot,
                             .image = {.user = order_.image_user, .entrypoint = order_.entrypoint}};

    const std::string run = std::exchange(attempt_.run, place_.name());
    attempt_.setup = order_.setup;
    attempt_.started = std::chrono::system_clock::now();
    evals::make_attempt(*task.eval, task.candidate, start, attempt_, task_);
    task.eval->mask_for(task.candidate.experiment).apply(attempt_);
    attempt_.reason = without_mirror(attempt_.reason);
    attempt_.duration = std::chrono::system_clock::now() - attempt_.started;
    attempt_.run = run;
  }

  /// The verdict is paid for, so it is kept even if a snapshot cannot be.
  void ship_turns() {
    Backoff backoff = backoff_for_registry();
    for (SavedTurn& turn : attempt_.turns) {
      if (turn.snapshot.empty()) continue;
      try {
        outcome_.shipments.push_back(retrying(backoff, task_, [&] {
          return ship_away(provider_, turn.snapshot, order_.repository, task_);
        }));
      } catch (const std::exception&) {
        const Error error = current_error();
        if (error.code() == ErrorCode::cancelled) throw;
        outcome_.notices.push_back("a turn of attempt " + std::to_string(attempt_.number) +
                                   " cannot be opened: " + error.what());
        turn.snapshot.clear();
        if (&turn == &attempt_.turns.back()) attempt_.is_regradable = false;
      }
    }
  }

  void read_record() {
    const fs::path project = place_.mirror(order_.project);
    evals::write_attempt(project, attempt_);
    const Fd folder = open_dir(AT_FDCWD, evals::folder_of(project, attempt_));
    for (const std::string& name : list_dir(folder.get()))
      outcome_.record[name] = read_all(open_at(folder.get(), name).get(), UINT32_MAX, name);
  }

  Order order_;
  Provider provider_ = local();
  Workplace place_{provider_};
  Attempt attempt_;
  Outcome outcome_;
  TaskOptions task_;
};

Outcome serve(NodeStatus& if_it_fails) {
  const std::string order = read_piece();
  const std::string files = read_piece();
  if (const auto release = wire::Decoder(order).next<std::string>(); release != SANDFORK_VERSION)
    fail(ErrorCode::unsupported, "it has sandfork " SANDFORK_VERSION ", not " + printable(release));
  const std::stop_source wanted;
  const std::jthread watcher([&](const std::stop_token& stop) {
    best_effort([&] {
      wait_for(STDIN_FILENO, POLLIN, {.stop = stop});
      wanted.request_stop();
    });
  });
  return Node(wire::decode<Order>(order), wanted.get_token())
      .run(wire::decode<ProjectFiles>(files), if_it_fails);
}

}  // namespace

int run_node() noexcept {
  std::signal(SIGPIPE, SIG_IGN);
  NodeStatus if_it_fails = NodeStatus::unfit;
  try {
    write_all(STDOUT_FILENO, wire::encode(serve(if_it_fails)), "the outcome");
    return static_cast<int>(NodeStatus::made);
  } catch (...) {
    best_effort([why = current_error()] { write_all(STDOUT_FILENO, why.what(), "the outcome"); });
    return static_cast<int>(if_it_fails);
  }
}

}  // namespace sandfork::ray
