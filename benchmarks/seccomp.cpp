// Compares the seccomp filters that our generator writes with those that libseccomp compiles from
// the same policy. Each start of a sandbox loads a filter, which is why we keep a generator.
//
// usage: sandfork-seccomp-speed
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <ctime>
#include <functional>
#include <iostream>
#include <map>
#include <span>
#include <vector>

#include <fmt/core.h>

#include "apps/bench/statistics.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/seccomp/syscalls.hpp"

namespace sandfork {
namespace {

#include "seccomp_filters.inc"

using Program = std::vector<sock_filter>;

constexpr std::uint32_t kAllow = SECCOMP_RET_ALLOW;
constexpr std::uint32_t kForbid = SECCOMP_RET_ERRNO | EPERM;
constexpr std::uint32_t kUnknown = SECCOMP_RET_ERRNO | ENOSYS;
/// libseccomp refuses a rule with the default action, so this stands for `kUnknown` until export.
constexpr std::uint32_t kAlsoUnknown = SECCOMP_RET_ERRNO | 4000U;
constexpr int kSyscallNumbers = 1024;

/// The action for the calls whose argument has `value` in the bits of `mask`.
struct Rule {
  std::uint32_t action = kAllow;
  unsigned argument = 0;
  std::uint32_t mask = 0;
  std::uint32_t value = 0;
};

using Policy = std::map<std::string_view, std::vector<Rule>>;

/// libseccomp has no "otherwise", and its "not equal" reads all 64 bits of an `int`. So the values
/// outside `listed` have to be spelled out as prefixes of the lower 32 bits.
std::vector<Rule> by_value(unsigned argument, const std::vector<std::uint32_t>& listed,
                           std::uint32_t then, std::uint32_t otherwise) {
  std::vector<Rule> rules;
  for (const std::uint32_t value : listed) {
    rules.push_back({then, argument, UINT32_MAX, value});
    for (std::uint32_t bit = 1; bit != 0; bit <<= 1U) {
      const Rule rule{otherwise, argument, ~(bit - 1), (value ^ bit) & ~(bit - 1)};
      const auto is_covered = [&](std::uint32_t each) { return (each & rule.mask) == rule.value; };
      if (std::ranges::none_of(listed, is_covered)) rules.push_back(rule);
    }
  }
  return rules;
}

std::vector<Rule> without_flags(std::uint32_t flags) {
  std::vector<Rule> rules{{kAllow, 0, flags, 0}};
  for (std::uint32_t bit = 1; bit != 0; bit <<= 1U) {
    if ((flags & bit) != 0) rules.push_back({kForbid, 0, bit, bit});
  }
  return rules;
}

Policy allow_list(bool assists_renames) {
  Policy policy;
  for (const auto name : split(isolation::kAllowedSyscalls, ' ')) policy[name] = {{kAllow}};
  for (const auto name : split(isolation::kRefusedSyscalls, ' ')) policy[name] = {{kForbid}};
  constexpr std::uint32_t kNamespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS |
                                        CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
  policy["clone"] = without_flags(kNamespaces);
  policy["unshare"] = without_flags(kNamespaces | CLONE_NEWTIME);
  policy["ioctl"] = by_value(1, {TIOCSTI, TIOCLINUX}, kForbid, kAllow);
  policy["socket"] = by_value(0, {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK}, kAllow,
                              SECCOMP_RET_ERRNO | EAFNOSUPPORT);
  constexpr std::uint32_t kHarmless = std::uint32_t{PER_LINUX32} | UNAME26 | ADDR_NO_RANDOMIZE;
  policy["personality"] = {{kAllow, 0, ~kHarmless, 0}, {kAllow, 0, UINT32_MAX, UINT32_MAX}};
  // On 32-bit x86 libseccomp would open these two for each socket or IPC call that is allowed.
  policy["socketcall"] = policy["ipc"] = {{kAlsoUnknown}};
  if (assists_renames) {
    policy["rename"] = policy["renameat"] = {{SECCOMP_RET_USER_NOTIF}};
    policy["renameat2"] = by_value(5, {kDirectRename}, kAllow, SECCOMP_RET_USER_NOTIF);
  }
  return policy;
}

/// Returns a weaker policy, which shows the least that libseccomp's filter could cost.
Policy without_argument_checks(Policy policy) {
  for (auto& [name, rules] : policy) {
    if (rules.size() > 1) rules = {{kAllow}};
  }
  return policy;
}

std::vector<std::uint32_t> architectures() {
  if (seccomp_arch_native() == SCMP_ARCH_X86_64) return {SCMP_ARCH_X86_64, SCMP_ARCH_X86};
  return {seccomp_arch_native()};
}

/// `optimisation` is 1 for a list in the order of priority, and 2 for a binary tree.
Program compile(const Policy& policy, std::uint32_t otherwise, std::uint32_t optimisation) {
  scmp_filter_ctx merged = nullptr;
  for (const std::uint32_t architecture : architectures()) {
    scmp_filter_ctx filter = seccomp_init(otherwise);
    seccomp_arch_remove(filter, SCMP_ARCH_NATIVE);
    seccomp_arch_add(filter, architecture);
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, kUnknown);
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, optimisation);
    for (int number = 0; number < kSyscallNumbers; ++number) {
      char* name = seccomp_syscall_resolve_num_arch(architecture, number);
      const ScopeGuard free_name([&] { std::free(name); });
      if (name == nullptr || !policy.contains(name)) continue;
      const int call = seccomp_syscall_resolve_name(name);
      for (const Rule& rule : policy.at(name)) {
        const scmp_arg_cmp test{rule.argument, SCMP_CMP_MASKED_EQ, rule.mask, rule.value};
        errno = -seccomp_rule_add_array(filter, rule.action, call, rule.mask != 0 ? 1 : 0, &test);
        if (errno != 0) fail_errno("add a rule for", name);
      }
      // The kernel caches the calls that are always allowed, so the others should come first.
      if (policy.at(name).size() > 1) seccomp_syscall_priority(filter, call, UINT8_MAX);
    }
    if (merged == nullptr) {
      merged = filter;
    } else {
      check(seccomp_merge(merged, filter), "merge two filters");
    }
  }
  const Fd file = own(::memfd_create("filter", MFD_CLOEXEC), "make a file in memory");
  check(seccomp_export_bpf(merged, file.get()), "export a filter");
  seccomp_release(merged);
  const std::string bytes = read_file(AT_FDCWD, proc_path(file.get())).value_or("");
  Program program(bytes.size() / sizeof(sock_filter));
  std::memcpy(program.data(), bytes.data(), bytes.size());
  for (sock_filter& step : program) {
    if (step.code == BPF_RET && step.k == kAlsoUnknown) step.k = kUnknown;
  }
  return program;
}

/// Interprets the few instructions that the two compilers use.
std::uint32_t action_of(const Program& program, const seccomp_data& call) {
  const auto words = std::bit_cast<std::array<std::uint32_t, sizeof call / 4>>(call);
  std::uint32_t value = 0;
  for (std::size_t at = 0;; ++at) {
    const sock_filter& step = program.at(at);
    switch (step.code) {
      case BPF_LD | BPF_ABS: value = words.at(step.k / 4); break;
      case BPF_ALU | BPF_AND: value &= step.k; break;
      case BPF_JMP: at += step.k; break;
      case BPF_JMP | BPF_JEQ: at += value == step.k ? step.jt : step.jf; break;
      case BPF_JMP | BPF_JGT: at += value > step.k ? step.jt : step.jf; break;
      case BPF_JMP | BPF_JGE: at += value >= step.k ? step.jt : step.jf; break;
      case BPF_JMP | BPF_JSET: at += (value & step.k) != 0 ? step.jt : step.jf; break;
      case BPF_RET: return step.k;
      default: fail(ErrorCode::internal, "a filter has an unknown instruction");
    }
  }
}

/// Counts the system calls to which the filters give different answers for some probed argument.
int count_differences(const Program& one, const Program& other) {
  std::vector<std::uint64_t> probes{TIOCSTI, TIOCLINUX, FIONREAD, kDirectRename, UINT32_MAX};
  for (unsigned small = 0; small < 64; ++small)
    probes.insert(probes.end(), {small, std::uint64_t{1} << small});
  int count = 0;
  for (const std::uint32_t architecture : architectures()) {
    for (int number = 0; number < kSyscallNumbers; ++number) {
      const auto differs = [&](std::uint64_t argument) {
        seccomp_data call{.nr = number, .arch = architecture, .instruction_pointer = 0, .args{}};
        std::ranges::fill(call.args, argument | (std::uint64_t{1} << 40U));
        return action_of(one, call) != action_of(other, call);
      };
      if (std::ranges::any_of(probes, differs)) ++count;
    }
  }
  return count;
}

double cpu_nanoseconds_of(int repeats, const std::function<void()>& action) {
  timespec start{};
  timespec end{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  for (int i = 0; i < repeats; ++i) action();
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
  return static_cast<double>(((end.tv_sec - start.tv_sec) * std::nano::den) + end.tv_nsec -
                             start.tv_nsec) /
         repeats;
}

/// The CPU time to load a filter, to make a call that it always allows, and to make an `ioctl`.
using Costs = std::array<double, 3>;

/// Measures in a child, because a filter cannot be unloaded.
Costs measure(Program& program) {
  const Pipe pipe = make_pipe();
  Costs costs{};
  const pid_t child = check(::fork(), "fork");
  if (child == 0) {
    const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
    long result = ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    costs = {cpu_nanoseconds_of(
                 1, [&] { result = ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter); }),
             cpu_nanoseconds_of(2000, [] { ::syscall(SYS_getppid); }),
             cpu_nanoseconds_of(2000, [] { ::ioctl(-1, FIONREAD); })};
    ::_exit(result == 0 && ::write(pipe.write.get(), &costs, sizeof costs) > 0 ? 0 : 1);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  if (status != 0) fail(ErrorCode::unsupported, "the kernel refused a filter");
  check(::read(pipe.read.get(), &costs, sizeof costs), "read the times");
  return costs;
}

void compare(const char* title, std::span<const sock_filter> ours, const Policy& policy,
             std::uint32_t otherwise) {
  struct Row {
    const char* compiler;
    Program program;
    std::array<std::vector<double>, 3> samples{};
  };
  std::array rows{Row{"sandfork", {ours.begin(), ours.end()}},
                  Row{"libseccomp, tree", compile(policy, otherwise, 2)},
                  Row{"libseccomp, priorities", compile(policy, otherwise, 1)},
                  Row{"libseccomp, tree, no argument checks",
                      compile(without_argument_checks(policy), otherwise, 2)}};
  constexpr int kRounds = 200;
  for (int round = 0; round < kRounds; ++round) {
    for (Row& row : rows) {
      const Costs costs = measure(row.program);
      for (std::size_t i = 0; i < costs.size(); ++i) row.samples.at(i).push_back(costs.at(i));
    }
  }
  fmt::print(
      "| {} | Instructions | Calls that differ | Load, least | Load, median | getppid | ioctl |\n"
      "|---|---|---|---|---|---|---|\n",
      title);
  for (const auto& [compiler, program, samples] : rows) {
    fmt::print("| {} | {} | {} | {:.0f} us | {:.0f} us | {:.0f} ns | {:.0f} ns |\n", compiler,
               program.size(), count_differences(program, rows[0].program),
               std::ranges::min(samples[0]) / 1000, bench::median_of(samples[0]) / 1000,
               bench::median_of(samples[1]), bench::median_of(samples[2]));
  }
  fmt::print("\n");
}

}  // namespace
}  // namespace sandfork

int main() try {
  using namespace sandfork;
  compare("Default filter", kAssistedAllowList, allow_list(true), kUnknown);
  compare("Without rename assist", kAllowList, allow_list(false), kUnknown);
  compare("CPU pinning", kAffinityGuard, {{"sched_setaffinity", {{kForbid}}}}, kAllow);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
