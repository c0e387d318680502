// The procedures of BoxRouter, Inc.: Common Methodology 1.0.18 and Snapshot and Restore 1.1.14,
// whose parameters are under CC BY 4.0. Commands and paths are theirs, byte for byte.
#pragma once

#include "apps/bench/procedure.hpp"

namespace sandfork::bench {

inline constexpr std::string_view kLoadRuntimes =
    "python3 -c 'import json, sqlite3, ssl, asyncio, urllib.request, email.parser, "
    "xml.etree.ElementTree' && node -e 'require(\"crypto\"); require(\"zlib\"); require(\"http\")' "
    "&& git --version";

std::vector<Procedure> method_procedures();

/// The 4 KiB that `files` writes and reads.
std::string files_payload();

// The steps of Snapshot and Restore, of which other procedures are made too.

struct Saved {
  const Snapshot& snapshot;
  double milliseconds;
};
struct Restored {
  const Sandbox& sandbox;
  double milliseconds;
};

void write_marker(Trial& trial, const Sandbox& sandbox);
void verify_marker(Trial& trial, const Sandbox& sandbox);
Saved save(Trial& trial, const Sandbox& source, const SnapshotOptions& options = {});
void retire_source(Trial& trial, const Sandbox& source);
Restored restore(Trial& trial, const Snapshot& snapshot);
/// Restores, loads the runtimes, checks the marker and destroys. Records `restore` and
/// `load_runtimes` with this suffix, and returns their sum.
double restore_and_load(Trial& trial, const Snapshot& snapshot, const std::string& suffix = "");

}  // namespace sandfork::bench
