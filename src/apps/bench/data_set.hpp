// The files that the procedures for busy sandboxes write, change and verify. Their content follows
// from a few numbers, so a restored copy is verified without reading the original.
#pragma once

#include <cstddef>
#include <string>

#include "apps/bench/trial.hpp"

namespace sandfork::bench {

/// Describes the files at one instant. Keep a copy with a snapshot, to verify that snapshot later.
struct DataSet {
  /// The number of files. They lie in directories of 100.
  std::size_t files = 1;
  /// The size of each file. Its bytes cannot be compressed.
  std::size_t bytes = 0;
  /// The directory that holds the files, in `data`.
  std::string folder = "first";
  /// The number of times that all files have been written. Each time, they get other content.
  std::size_t version = 0;
  /// The number of small writes since then. Each puts its own number at a scattered place.
  std::size_t writes = 0;

  // Each of the next methods is a whole step of the trial.

  /// Creates the files, or rewrites them completely.
  void fill(BenchTrial& trial, const Sandbox& sandbox);
  void write(BenchTrial& trial, const Sandbox& sandbox, std::size_t count);
  /// Renames `folder`, and returns the milliseconds.
  double rename(BenchTrial& trial, const Sandbox& sandbox);
  /// Copies the files on all cores, and returns the milliseconds.
  double copy(BenchTrial& trial, const Sandbox& sandbox) const;
  /// Rewrites each file, and creates, renames and deletes one beside it. Returns the milliseconds.
  double work_on_files(BenchTrial& trial, const Sandbox& sandbox);
  /// Makes ten small writes to the first file for each of `files`. Returns the milliseconds.
  double work_on_one_file(BenchTrial& trial, const Sandbox& sandbox) const;
  /// Fails the trial unless the sandbox has exactly these files, with all their bytes. They may be
  /// as they were after up to `more_writes` further small writes, but all from the same instant.
  void verify(BenchTrial& trial, const Sandbox& sandbox, std::size_t more_writes = 0) const;

  /// Returns Python in which `tick(number)` makes the small write of that number.
  std::string script() const;
};

}  // namespace sandfork::bench
