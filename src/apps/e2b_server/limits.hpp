// What the server refuses to go past. docs/guides/serve.md states each.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace sandfork::e2b_server {

inline constexpr std::uint64_t kMiB = std::uint64_t{1} << 20U;

inline constexpr std::uint64_t kMaxJson = kMiB;
/// To a sandbox. It may hold stdin.
inline constexpr std::uint64_t kMaxMessage = 16 * kMiB;
/// In one JSON message.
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

/// Connections beyond `--max-connections`, and the part of them that calls may take. See
/// `RequestKind`.
inline constexpr std::size_t kReserve = 64;
inline constexpr std::size_t kReserveForCalls = 32;

/// For all connections together: the text of the messages that are arriving, and what is parsed
/// from it or collected for a reply.
inline constexpr std::uint64_t kMemoryForReceiving = 128 * kMiB;
inline constexpr std::uint64_t kMemoryForJson = 256 * kMiB;
/// A request that needs no more than this takes nothing of those two, so it never waits.
inline constexpr std::uint64_t kMemoryOfEachRequest = kMiB / 8;
inline constexpr std::chrono::seconds kLongestWaitForMemory{30};

/// For a request's head, for each piece of its body, and for the client to take what is sent.
inline constexpr std::chrono::seconds kStallLimit{120};

}  // namespace sandfork::e2b_server
