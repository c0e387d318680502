// The log of failures that no caller is waiting to hear about. It is the file `log` in the store,
// which all of a user's sandfork processes append to. Logging never throws.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/sys/fd.hpp"

namespace sandfork {

/// When the log reaches this size, its lines move to `log.1` and replace the older ones there.
inline constexpr std::size_t kMaxLogSize = std::size_t{1} << 20U;

/// In these functions, `home` is the folder of the store.
std::string log_path(const std::string& home);

/// Sends this process's lines to that store's log. The library calls it whenever it opens a store.
void log_to_store(const std::string& home);
/// Sends this process's lines to its stderr. Helper programs are started with the log as stderr.
void log_to_stderr();
/// Names the sandbox that this process works for in each of its lines.
void set_log_subject(const std::string& sandbox_id);
std::string log_subject();

/// Opens a log for appending, to be a helper program's stderr. It opens the null device if the log
/// cannot be written, so that a full disk does not stop the helper that would free it.
Fd open_log(const std::string& home);
/// Opens the log that `log_to_store` chose, in the same way.
Fd open_log();

/// Appends one line, with the time, the program and the process id. The message may hold any bytes.
void write_log(std::string_view message) noexcept;

}  // namespace sandfork
