// The keeper: one process for each sandbox, outside it. It owns the socket, the lifetime, the
// output of processes and the network namespace, and starts an init whenever one is needed.
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/init/init.hpp"
#include "local/keeper/server.hpp"

namespace sandfork::keeper {
namespace {

Fd open_init_program(const std::string& path) {
  Fd program = open_at(AT_FDCWD, path, {.flags = O_PATH});
  // A sandbox's users get the mode bits of "others", and can reach this file by /proc/self/exe.
  const mode_t mode = stat_of(program.get()).st_mode;
  if ((mode & (S_IWOTH | S_IXOTH)) != S_IXOTH) {
    fail(ErrorCode::permission, quote(path) + " must have mode 755; set that with chmod");
  }
  if ((mode & S_IROTH) != 0) return program;

  // Under umask 077, pip installs the program with mode 711. A process that cannot read its own
  // program may not write its oom_score_adj, which a memory limit needs. So init runs from a copy.
  const std::string copying = "copy " + quote(path);
  Fd copy = own(::memfd_create("sandfork-init", MFD_CLOEXEC | MFD_ALLOW_SEALING), copying);
  const Fd readable = open_at(AT_FDCWD, path);
  const auto size = static_cast<std::size_t>(stat_of(readable.get()).st_size);
  write_all(copy.get(), read_all(readable.get(), size, path), path);
  check(::fchmod(copy.get(), 0555), copying);
  check(::fcntl(copy.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL),
        copying);
  return copy;
}

/// Waits for the request of a client that has started this keeper ahead.
Create await_request(Channel& client) {
  try {
    return client.expect<Create>({.deadline = deadline_after(2 * StartAhead::kShelfLife)});
  } catch (const Error&) {
    fail(ErrorCode::cancelled, "cancelled");
  }
}

/// Returns the layer that background maintenance should start from, as `KeeperServer::run` does.
std::string create_and_serve(const Frame& first, Programs programs, isolation::Launch& launch,
                             Channel& client, const store::Store& store) {
  const bool is_ahead = first.is<StartAhead>();
  Create request = is_ahead ? Create{first.as<StartAhead>().record} : first.as<Create>();
  Fd listener;
  store::ProgressReporter reporter(client);
  const CreateSteps steps{
      .on_folder = [&](int folder) { listener = listen_at(folder, kSocketName); },
      .take_request =
          [&] {
            if (is_ahead) request = await_request(client);
            const bool has_certificates = !request.certificate_hashes.empty();
            return CreateRequest{std::move(request), client.take_fd(),
                                 has_certificates ? client.take_fd() : Fd()};
          },
      .on_copied =
          [&, total = off_t{0}](off_t bytes) mutable {
            if (total == 0) reporter = store::ProgressReporter(client);
            total += bytes;
            reporter.step_if_slow("Rebuilding large files: " + std::to_string(total >> 20U) +
                                  " MiB");
          },
      .is_ahead = is_ahead};
  ScopeGuard leave_nothing([&] { store::empty_trash(store); });
  Instance instance = Instance::create(
      store, std::move(programs),
      records::from_text<records::SandboxRecord>(request.record, "the new sandbox"), launch, steps);

  ScopeGuard unless_delivered([&] {
    instance.destroy();
    instance.unmount_if_unused();
  });
  for (const std::string& notice : instance.limiter().notices()) reporter.notice(notice);
  KeeperServer server(store, instance, std::move(listener), SandboxStatus::running);
  // The client gave up.
  if (is_ready(client.fd(), POLLIN)) fail(ErrorCode::cancelled, "cancelled");
  client.send(Done{});
  unless_delivered.dismiss();
  leave_nothing.dismiss();
  client = {};
  // If this fails, the first command retries and gets the error.
  best_effort([&] { instance.flush_links(); });
  return server.run();
}

std::string adopt_and_serve(const Adopt& request, Programs programs, Channel& client,
                            const store::Store& store) {
  set_log_subject(request.id);
  auto instance = Instance::adopt(store, std::move(programs), request.id);
  if (!instance) {
    client.send(Adopted{false});
    return "";
  }
  instance->mark_status(SandboxStatus::stopped);
  ::unlinkat(instance->folder(), kSocketName, 0);  // A keeper that crashed leaves its socket.
  KeeperServer server(store, *instance, listen_at(instance->folder(), kSocketName),
                      SandboxStatus::stopped);
  client.send(Adopted{true});
  server.add_caller(std::exchange(client, {}));
  return server.run();
}

void keep(const std::string& own_path, Channel& client, const store::Store& store) {
  // Threads here allocate little, and a heap of their own would take longer to make.
  ::mallopt(M_ARENA_MAX, 1);
  const std::string folder = split_path(own_path).parent + "/";
  Programs programs{open_init_program(folder + exec::kProgramName),
                    open_at(AT_FDCWD, folder + network::kRelayProgram, {.flags = O_PATH}),
                    TrustedPeers(store.ids().first_uid)};
  const Frame first = client.receive();
  std::optional<isolation::Launch> launch;
  isolation::continue_in_outer_namespace(store.ids(), [&] {
    std::signal(SIGCHLD, SIG_IGN);  // Children are watched by descriptor, and reaped by the kernel.
    if (!first.is<Adopt>()) launch.emplace(programs.init.get(), -1);
  });
  const std::string sealed =
      launch ? create_and_serve(first, std::move(programs), *launch, client, store)
             : adopt_and_serve(first.as<Adopt>(), std::move(programs), client, store);
  client = {};
  become_maintenance_process(store, sealed);
}

}  // namespace
}  // namespace sandfork::keeper

int main(int argc, char** argv) {
  using namespace sandfork;
  if (std::string_view(argv[0]) == exec::kProgramName) return init::run(argc, argv);
  return store::run_helper(
      [&](Channel& client, const store::Store& store) { keeper::keep(argv[0], client, store); });
}
