// The limits that the server enforces. docs/guides/serve.md states each.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace sandfork::e2b_server {

inline constexpr std::uint64_t kMiB = std::uint64_t{1} << 20U;

inline constexpr std::uint64_t kMaxJson = kMiB;
/// The size of one message to a sandbox, which may hold stdin.
inline constexpr std::uint64_t kMaxMessage = 16 * kMiB;
/// The number of values in one JSON message.
inline constexpr std::size_t kMaxValues = 50'000;
inline constexpr std::size_t kMaxQueryFields = 100;
inline constexpr std::size_t kMaxTag = 1024;
inline constexpr std::uint64_t kMaxUpload = 16'384 * kMiB;
inline constexpr std::uint64_t kMaxInflated = 1024 * kMiB;
inline constexpr std::size_t kMaxFilesAtOnce = 10'000;
inline constexpr std::size_t kMaxListing = 100'000;
inline constexpr std::size_t kMaxWatchers = 32;
inline constexpr std::size_t kMaxBuildsAtOnce = 4;
inline constexpr std::size_t kMaxForks = 100;
inline constexpr std::chrono::seconds kMaxTimeout = std::chrono::days(365);

/// The reserve is the connections allowed beyond `--max-connections`. See `RequestKind`.
inline constexpr std::size_t kReserve = 64;
inline constexpr std::size_t kReserveForCalls = 32;

/// The memory that all connections share: for the text of arriving messages, and for parsed
/// messages and collected replies.
inline constexpr std::uint64_t kMemoryForReceiving = 128 * kMiB;
inline constexpr std::uint64_t kMemoryForJson = 256 * kMiB;
/// A request that needs no more than this takes no shared memory, so it never waits.
inline constexpr std::uint64_t kMemoryOfEachRequest = kMiB / 8;
inline constexpr std::chrono::seconds kLongestWaitForMemory{30};

/// How long a client may take to send a head or a piece of a body, or to accept what is sent.
inline constexpr std::chrono::seconds kStallLimit{120};

}  // namespace sandfork::e2b_server
