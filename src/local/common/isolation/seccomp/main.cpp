// The build runs this program to write the sandbox's seccomp filters as C++ arrays.
//
// libseccomp supplies only the numbers of the calls. Our search among ranges of numbers is under
// half the size of its filter, and loads in under half the time. benchmarks/seccomp.cpp shows that.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/socket.h>

#include <array>
#include <bit>
#include <cstdio>
#include <map>
#include <vector>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "syscalls.hpp"

namespace sandfork::isolation {
namespace {

/// BPF instructions in which every path ends with a return.
using Code = std::vector<std::array<std::uint32_t, 4>>;

Code return_action(std::uint32_t action) { return {{BPF_RET | BPF_K, 0, 0, action}}; }
Code allow() { return return_action(SECCOMP_RET_ALLOW); }
Code refuse(std::uint32_t error) { return return_action(SECCOMP_RET_ERRNO | error); }

Code operator+(Code first, const Code& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Code load(std::size_t offset) {
  return {{BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)}};
}

/// Loads the lower half of an argument. The kernel ignores the rest of an `int`, so we must too.
Code load_argument(std::size_t index) {
  static_assert(std::endian::native == std::endian::little);
  return load(offsetof(seccomp_data, args) + (index * sizeof(std::uint64_t)));
}

/// Runs `then` if what was loaded passes the test, and otherwise what follows.
Code when(std::uint32_t test, std::uint32_t value, const Code& then) {
  const auto skip = static_cast<std::uint32_t>(then.size());
  if (skip <= UINT8_MAX) return Code{{BPF_JMP | test | BPF_K, 0, skip, value}} + then;
  return Code{{BPF_JMP | test | BPF_K, 1, 0, value}, {BPF_JMP | BPF_JA, 0, 0, skip}} + then;
}

Code when_any(std::initializer_list<std::uint32_t> values, const Code& then) {
  Code code;
  for (const std::uint32_t value : values) code = code + when(BPF_JEQ, value, then);
  return code;
}

Code refuse_new_namespaces(std::uint32_t also = 0) {
  const std::uint32_t any = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                            CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | also;
  return load_argument(0) + when(BPF_JSET, any, refuse(EPERM)) + allow();
}

using Rules = std::map<std::string_view, Code>;

Rules allow_list() {
  Rules rules;
  for (const auto name : split(kAllowedSyscalls, ' ')) rules[name] = allow();
  for (const auto name : split(kRefusedSyscalls, ' ')) rules[name] = refuse(EPERM);
  rules["clone"] = refuse_new_namespaces();
  rules["unshare"] = refuse_new_namespaces(CLONE_NEWTIME);
  rules["ioctl"] = load_argument(1) + when_any({TIOCSTI, TIOCLINUX}, refuse(EPERM)) + allow();
  // AF_VSOCK would reach the hypervisor from any network namespace. 32-bit x86's `socketcall`
  // hides the family, so it is in no list.
  rules["socket"] = load_argument(0) + when_any({AF_UNIX, AF_INET, AF_INET6, AF_NETLINK}, allow()) +
                    refuse(EAFNOSUPPORT);
  constexpr std::uint32_t kHarmless = std::uint32_t{PER_LINUX32} | UNAME26 | ADDR_NO_RANDOMIZE;
  constexpr std::uint32_t kQuery = UINT32_MAX;
  rules["personality"] = load_argument(0) + when(BPF_JEQ, kQuery, allow()) +
                         when(BPF_JSET, ~kHarmless, refuse(ENOSYS)) + allow();
  return rules;
}

Rules with_rename_assist(Rules rules) {
  const Code tell_init = return_action(SECCOMP_RET_USER_NOTIF);
  rules["rename"] = rules["renameat"] = tell_init;
  rules["renameat2"] = load_argument(5) + when(BPF_JEQ, kDirectRename, allow()) + tell_init;
  return rules;
}

/// The rule for the calls from this number up to the next range's.
struct Range {
  std::uint32_t first;
  Code rule;
};

// NOLINTNEXTLINE(misc-no-recursion): each call halves the ranges.
Code search(std::span<const Range> ranges) {
  if (ranges.size() == 1) return ranges[0].rule;
  const std::size_t half = ranges.size() / 2;
  return when(BPF_JGE, ranges[half].first, search(ranges.subspan(half))) +
         search(ranges.first(half));
}

Code dispatch_calls(std::uint32_t architecture, const Rules& rules, const Code& otherwise) {
  // No call has so high a number. The last range covers all higher ones, which include x32's.
  constexpr std::uint32_t kCalls = 1024;
  std::vector<Range> ranges;
  for (std::uint32_t number = 0; number < kCalls; ++number) {
    char* name = seccomp_syscall_resolve_num_arch(architecture, static_cast<int>(number));
    const auto found = name != nullptr ? rules.find(name) : rules.end();
    std::free(name);
    const Code rule = found != rules.end() ? found->second : otherwise;
    if (ranges.empty() || ranges.back().rule != rule) ranges.push_back({number, rule});
  }
  return when(BPF_JEQ, architecture, load(offsetof(seccomp_data, nr)) + search(ranges));
}

Code filter(const Rules& rules, const Code& otherwise = refuse(ENOSYS)) {
  const std::uint32_t native = seccomp_arch_native();
  Code code = load(offsetof(seccomp_data, arch)) + dispatch_calls(native, rules, otherwise);
  if (native == SCMP_ARCH_X86_64) code = code + dispatch_calls(SCMP_ARCH_X86, rules, otherwise);
  return code + refuse(ENOSYS);
}

std::string as_array(const std::string& name, const Code& code) {
  std::string text =
      "constexpr std::array<sock_filter, " + std::to_string(code.size()) + "> " + name + "{{\n";
  for (const auto& instruction : code) {
    text += "    {";
    for (const std::uint32_t field : instruction) text += std::to_string(field) + ",";
    text += "},\n";
  }
  return text + "}};\n";
}

}  // namespace
}  // namespace sandfork::isolation

int main(int argc, char** argv) {
  using namespace sandfork;
  using namespace sandfork::isolation;
  try {
    if (argc != 2) fail_input("usage: compile_seccomp OUTPUT");
    const Fd output = open_at(AT_FDCWD, argv[1], {O_WRONLY | O_CREAT | O_TRUNC, 0644});
    const std::string text =
        as_array("kAllowList", filter(allow_list())) +
        as_array("kAssistedAllowList", filter(with_rename_assist(allow_list()))) +
        as_array("kAffinityGuard", filter({{"sched_setaffinity", refuse(EPERM)}}, allow()));
    write_all(output.get(), text, argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
