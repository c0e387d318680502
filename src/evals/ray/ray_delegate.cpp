#include "evals/ray/ray_delegate.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/once.hpp"
#include "base/sys/files.hpp"
#include "base/sys/replacement.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/ray/project_files.hpp"
#include "evals/ray/ray_driver.hpp"
#include "evals/ray/retrying.hpp"
#include "evals/ray/snapshots.hpp"
#include "evals/ray/variables.hpp"

namespace sandfork::ray {
namespace {

namespace fs = std::filesystem;
using Pairing = evals::Plan::Pairing;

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

class RayDelegate final : public evals::Delegate {
 public:
  explicit RayDelegate(RayOptions options) : options_(std::move(options)) {}

  std::size_t begin(const evals::Plan& plan, const EvalOptions& options) override {
    project_ = options.project.project;
    has_tasks_ = !options.tasks.empty();
    for (const Pairing& pairing : plan.pairings) {
      require_portable(pairing);
      require_contained(pairing.eval->folder(), {project_ / ".", options.tasks});
      briefs_[&pairing];
    }
    const auto tell = [&](Progress::Kind kind, const std::string& text) {
      if (options.on_progress) options.on_progress({kind, text});
    };
    tell(Progress::Kind::step, "Connecting to Ray");
    ray_ = std::make_unique<RayDriver>(options_.address, options.stop);
    tell(Progress::Kind::notice, "nodes in the cluster: " + std::to_string(ray_->nodes()) +
                                     "; CPUs: " + std::to_string(ray_->cpus()));
    // With none, it is the waiting attempts that make an autoscaler add nodes.
    return options_.parallel.value_or(ray_->cpus() > 0 ? std::min(ray_->cpus(), kMostAtOnce)
                                                       : options.parallel);
  }

  Attempt make(const Pairing& pairing, const evals::Start& start, const Attempt& begun,
               const TaskOptions& options) override {
    const Brief& brief =
        briefs_.at(&pairing).get([&] { return write_brief(pairing, start, options); });
    Order order = brief.order;
    order.attempt = evals::to_json(begun).dump();
    order.setup = begun.setup;
    const auto outcome = wire::decode<Outcome>(
        ray_->carry_out(wire::encode(order), brief.files, start.snapshot, options));
    for (const std::string& notice : outcome.notices)
      options.on_progress({Progress::Kind::notice, printable(notice)});
    for (const std::string& shipment : outcome.shipments) {
      try {
        adopt(start.environment.provider, shipment, evals::new_snapshot_name(begun.run));
      } catch (const Error& error) {
        // The verdict is paid for, so it is kept even if a snapshot cannot be.
        options.on_progress({Progress::Kind::notice, "a turn of attempt " +
                                                         std::to_string(begun.number) +
                                                         " cannot be opened: " + error.what()});
      }
    }
    if (outcome.record.empty()) {
      Attempt attempt = evals::attempt_from_json(Json::parse(outcome.result));
      attempt.setup = begun.setup;
      evals::write_attempt(project_, attempt);
      return attempt;
    }
    return keep(outcome.record, evals::folder_of(project_, begun));
  }

 private:
  /// What the attempts of one pairing have in common.
  struct Brief {
    Order order;
    std::size_t files;
  };

  Brief write_brief(const Pairing& pairing, const evals::Start& start, const TaskOptions& options) {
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
             .start = start.snapshot.empty() ? "" : ship_start(start, options),
             .image_user = start.image.user,
             .entrypoint = start.image.entrypoint},
            ray_->put_files(wire::encode(gather_files(project_, pairing)))};
  }

  std::string ship_start(const evals::Start& start, const TaskOptions& options) const {
    try {
      Backoff backoff = backoff_for_registry();
      return retrying(backoff, options, [&] {
        return ship(start.environment.provider, start.snapshot, options_.repository, options);
      });
    } catch (const Error& error) {
      // Those are about this template's files. Any other would error every attempt of the run.
      using enum ErrorCode;
      if (error.code() == cancelled || error.code() == exhausted ||
          std::string_view(error.what()).find("an OCI image cannot hold") != std::string_view::npos)
        throw;
      throw evals::Outage(error.code(), error.what());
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
  /// It has all its keys before any thread starts.
  std::map<const Pairing*, Once<Brief>> briefs_;
  std::unique_ptr<RayDriver> ray_;
};

}  // namespace

std::unique_ptr<evals::Delegate> ray_delegate(const RayOptions& options) {
  if (trimmed(options.address).empty())
    fail(ErrorCode::invalid_input, "the address of a Ray cluster is HOST:PORT, or auto");
  validate_repository(options.repository);
  return std::make_unique<RayDelegate>(options);
}

}  // namespace sandfork::ray
