#include "cluster/node.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include <sandfork/local.hpp>

#include "agents/agent_table.hpp"
#include "agents/attempt_record.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/ids.hpp"
#include "base/remove_tree.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "cluster/project_files.hpp"
#include "cluster/snapshots.hpp"
#include "cluster/variables.hpp"
#include "environment/cache.hpp"
#include "evals/blame.hpp"
#include "sandbox/state.hpp"

namespace sandfork::cluster {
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
      if (snapshot.name.starts_with(agents::snapshot_prefix(name)))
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
        attempt_(agents::attempt_from_json(Json::parse(order_.attempt))),
        task_{std::move(stop), [this](const Progress& progress) {
                if (progress.kind == Progress::Kind::notice)
                  outcome_.notices.push_back(progress.text);
              }} {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() = default;

  Outcome run(const ProjectFiles& files) {
    lay_out(files, place_.fd());
    const Lock no_gc = environments::Cache(provider_).begin_use(task_);
    const std::string start = fetch_start();
    // Only meanwhile, since skopeo needs this machine's own.
    const Variables own = exchange_variables(order_.variables);
    make_attempt(start);
    exchange_variables(own);
    std::vector<std::string> snapshots;
    std::ranges::transform(attempt_.turns, std::back_inserter(snapshots), &SavedTurn::snapshot);
    std::erase(snapshots, "");
    const ScopeGuard keep_none([&] {
      for (const std::string& id : snapshots) provider_.delete_snapshot(id);
    });
    Patience{.stop = task_.stop}.require();
    ship_turns();
    read_record();
    return std::move(outcome_);
  }

 private:
  /// Creating a sandbox fetches the files. It also shows that sandboxes work here: if they did not,
  /// this node would take attempt after attempt, and error each at once.
  std::string fetch_start() const {
    if (order_.start.empty()) return "";
    const Snapshot start = adopt_for_now(provider_, order_.start);
    const Sandbox trial = create_sandbox({.provider = provider_,
                                          .from = start,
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

  void make_attempt(const std::string& snapshot) {
    const ProviderNamed here = [this](const std::string&) { return provider_; };
    const evals::Candidate candidate = read_candidate(here);
    const auto is_it = [this](const std::string& name) { return name == attempt_.eval; };
    const auto eval =
        (order_.task.empty() ? evals::read_evals(place_.mirror(order_.project), here, is_it)
                             : evals::read_tasks(place_.mirror(order_.task), is_it))
            .at(0);
    const evals::Start start{.environment = eval->environment_for(candidate.experiment),
                             .snapshot = snapshot,
                             .image = {.user = order_.image_user, .entrypoint = order_.entrypoint}};

    const std::string run = std::exchange(attempt_.run, place_.name());
    attempt_.setup = order_.setup;
    attempt_.started = std::chrono::system_clock::now();
    evals::make_attempt(*eval, candidate, start, attempt_, task_);
    attempt_.reason = replace_all(attempt_.reason, place_.mirror("/").native(), "/");
    attempt_.duration = std::chrono::system_clock::now() - attempt_.started;
    attempt_.run = run;
  }

  /// The verdict is paid for, so it is kept even if a snapshot cannot be.
  void ship_turns() {
    for (SavedTurn& turn : attempt_.turns) {
      if (turn.snapshot.empty()) continue;
      try {
        outcome_.shipments.push_back(ship_away(provider_, turn.snapshot, order_.repository, task_));
      } catch (const Error& error) {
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
    agents::write_attempt(project, attempt_);
    const Fd folder = open_dir(AT_FDCWD, agents::folder_of(project, attempt_));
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

Outcome serve() {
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
      .run(wire::decode<ProjectFiles>(files));
}

}  // namespace

int run_node() noexcept {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    write_all(STDOUT_FILENO, wire::encode(serve()), "the outcome");
    return 0;
  } catch (...) {
    best_effort([why = current_error()] { write_all(STDOUT_FILENO, why.what(), "the outcome"); });
    return 1;
  }
}

}  // namespace sandfork::cluster
