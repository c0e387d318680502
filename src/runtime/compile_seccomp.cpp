// Run by the build: writes the sandbox's seccomp filters as C++ arrays to the file it is given.
#include <linux/filter.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/syscalls.hpp"

namespace sandfork::runtime {
namespace {

using Filter = std::unique_ptr<void, decltype(&seccomp_release)>;

constexpr std::uint32_t kRefuse = SCMP_ACT_ERRNO(EPERM);

void require(int result, std::string_view action, std::string_view subject = {}) {
  if (result < 0) fail_errno(action, subject, -result);
}

Filter new_filter(std::uint32_t architecture, std::uint32_t otherwise) {
  Filter filter(seccomp_init(otherwise), &seccomp_release);
  // As a tree, which the kernel loads several times faster than a list.
  require(seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2), "make the filter a tree");
  require(seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)),
          "refuse other architectures");
  if (architecture != seccomp_arch_native()) {
    require(seccomp_arch_add(filter.get(), architecture), "add an architecture");
    require(seccomp_arch_remove(filter.get(), SCMP_ARCH_NATIVE), "remove an architecture");
  }
  return filter;
}

void add(const Filter& filter, std::uint32_t action, std::string_view name,
         const std::vector<scmp_arg_cmp>& conditions = {}) {
  const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
  if (number == __NR_SCMP_ERROR) return;  // Newer than this libseccomp.
  require(seccomp_rule_add_array(filter.get(), action, number,
                                 static_cast<unsigned>(conditions.size()), conditions.data()),
          "add a rule for", name);
}

scmp_arg_cmp bits_are(unsigned argument, std::uint64_t mask, std::uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

/// The kernel ignores the upper half of an `int` argument, so the filter must too.
scmp_arg_cmp int_is(unsigned argument, std::uint32_t value) {
  return bits_are(argument, UINT32_MAX, value);
}

void refuse_new_namespaces(const Filter& filter, std::string_view call, std::uint64_t also = 0) {
  const std::uint64_t any = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                            CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | also;
  add(filter, SCMP_ACT_ALLOW, call, {bits_are(0, any, 0)});
  for (std::uint64_t flag = 1; flag <= any; flag <<= 1U) {
    if ((any & flag) != 0) add(filter, kRefuse, call, {bits_are(0, flag, flag)});
  }
}

Filter allow_list(std::uint32_t architecture) {
  Filter filter = new_filter(architecture, SCMP_ACT_ERRNO(ENOSYS));
  for (const auto name : split(kAllowedSyscalls, ' ')) add(filter, SCMP_ACT_ALLOW, name);
  for (const auto name : split(kRefusedSyscalls, ' ')) add(filter, kRefuse, name);
  refuse_new_namespaces(filter, "clone");
  refuse_new_namespaces(filter, "unshare", CLONE_NEWTIME);

  constexpr std::uint64_t kHarmless = std::uint64_t{PER_LINUX32} | UNAME26 | ADDR_NO_RANDOMIZE;
  add(filter, SCMP_ACT_ALLOW, "personality", {bits_are(0, UINT32_MAX & ~kHarmless, 0)});
  add(filter, SCMP_ACT_ALLOW, "personality", {int_is(0, UINT32_MAX)});  // A query.

  // 32-bit x86 makes sockets through `socketcall`, which hides the family. It gets none, since
  // AF_VSOCK would reach the hypervisor from any network namespace.
  if (architecture == SCMP_ARCH_X86) return filter;
  const std::uint32_t no_such_family = SCMP_ACT_ERRNO(EAFNOSUPPORT);
  for (std::uint32_t family = 0; family <= AF_NETLINK; ++family) {
    const bool allowed =
        family == AF_UNIX || family == AF_INET || family == AF_INET6 || family == AF_NETLINK;
    add(filter, allowed ? SCMP_ACT_ALLOW : no_such_family, "socket", {{0, SCMP_CMP_EQ, family, 0}});
  }
  add(filter, no_such_family, "socket", {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
  return filter;
}

/// A filter of its own, because libseccomp cannot say "all values but these two".
Filter terminal_guard(std::uint32_t architecture) {
  Filter filter = new_filter(architecture, SCMP_ACT_ALLOW);
  add(filter, kRefuse, "ioctl", {int_is(1, TIOCSTI)});
  add(filter, kRefuse, "ioctl", {int_is(1, TIOCLINUX)});
  return filter;
}

std::string as_array(const std::string& name, Filter (*make)(std::uint32_t)) {
  const Filter filter = make(seccomp_arch_native());
  if (seccomp_arch_native() == SCMP_ARCH_X86_64) {
    require(seccomp_merge(filter.get(), make(SCMP_ARCH_X86).release()), "merge filters");
  }
  const Fd file = own(::memfd_create("filter", MFD_CLOEXEC), "make a file in memory");
  require(seccomp_export_bpf(filter.get(), file.get()), "export the filter");
  const std::string code = read_file(AT_FDCWD, proc_path(file.get())).value_or("");

  std::string text = "constexpr std::array<sock_filter, " +
                     std::to_string(code.size() / sizeof(sock_filter)) + "> " + name + "{{\n";
  for (std::size_t at = 0; at < code.size(); at += sizeof(sock_filter)) {
    sock_filter step{};
    std::memcpy(&step, &code[at], sizeof step);
    const std::array fields{std::to_string(step.code), std::to_string(step.jt),
                            std::to_string(step.jf), std::to_string(step.k)};
    text += "    {" + join(fields, ", ") + "},\n";
  }
  return text + "}};\n";
}

}  // namespace
}  // namespace sandfork::runtime

int main(int argc, char** argv) {
  using namespace sandfork;
  using namespace sandfork::runtime;
  try {
    if (argc != 2) fail(ErrorCode::invalid_input, "usage: compile_seccomp OUTPUT");
    const std::string text =
        as_array("kAllowList", allow_list) + as_array("kTerminalGuard", terminal_guard);
    const Fd output = open_at(AT_FDCWD, argv[1], {O_WRONLY | O_CREAT | O_TRUNC, 0644});
    write_all(output.get(), text, argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
