#include "evals/attempt/patch_series.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace sandfork::evals {
namespace {

/// The most lines for each reason, apart from one that counts the rest.
constexpr std::size_t kMostLines = 10;

std::string with_commas(std::size_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3;) digits.insert(end -= 3, ",");
  return digits;
}

std::string describe(Omission omission, std::size_t count) {
  const std::string number = with_commas(count);
  const std::string files = count == 1 ? " file" : " files";
  switch (omission) {
    case Omission::ignored: return number + " ignored" + files;
    case Omission::too_large: return number + files + " for which the patch has no room";
    case Omission::too_deep:
      return "what is in " + number + (count == 1 ? " folder" : " folders") + " nested too deep";
    case Omission::unfit_for_git: return number + files + " whose name or type git refuses";
    default: return number + files + " whose patch would need a change that was left out";
  }
}

/// Returns the lines about the files that were left out for one reason.
std::string note_on(Omission omission, const std::vector<const FileDiff*>& files) {
  struct PathGroup {
    std::string_view name;
    std::size_t files = 0;
    bool has_edits = false;
  };
  std::map<std::string_view, PathGroup> by_name;
  for (const FileDiff* file : files) {
    std::string_view name = file->path;
    if (omission == Omission::ignored) {
      name = name.substr(0, file->ignored_length);
    } else if (files.size() > kMostLines && file->kind != Change::Kind::modified) {
      name = name.substr(0, std::min(name.find('/'), name.size()) + 1);
    }
    PathGroup& group = by_name.try_emplace(name, PathGroup{name}).first->second;
    ++group.files;
    if (file->kind != Change::Kind::added) group.has_edits = true;
  }
  std::vector<PathGroup> groups;
  groups.reserve(by_name.size());
  for (const auto& each : by_name) groups.push_back(each.second);
  std::ranges::sort(groups, [](const PathGroup& a, const PathGroup& b) {
    return std::tie(b.has_edits, b.files, a.name) < std::tie(a.has_edits, a.files, b.name);
  });
  groups.resize(std::min(groups.size(), kMostLines));

  std::string note;
  std::size_t rest = files.size();
  for (const PathGroup& group : groups) {
    constexpr std::size_t kLongestName = 200;
    note += "Left out: " + printable(group.name.substr(0, kLongestName)) +
            (group.name.size() > kLongestName ? "...: " : ": ") + describe(omission, group.files) +
            "\n";
    rest -= group.files;
  }
  return rest == 0 ? note : note + "Left out: in other places: " + describe(omission, rest) + "\n";
}

}  // namespace

void PatchSeries::note_omission(const FileDiff& file) {
  const auto [entry, is_new] = behind_.try_emplace(file.path, file.kind != Change::Kind::added);
  if (entry->second || file.kind != Change::Kind::deleted) return;
  // The copy never had the file, but may still have its directory, which git did not remove.
  behind_.erase(entry);
  if (const std::size_t slash = file.path.rfind('/'); slash != std::string::npos)
    behind_[file.path.substr(0, slash + 1)] = true;
}

bool PatchSeries::is_blocked(const std::string& path) const {
  if (behind_.contains(path)) return true;
  for (std::size_t slash = path.find('/'); slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    const auto parent = behind_.find(std::string_view(path).substr(0, slash));
    if (parent != behind_.end() && parent->second) return true;
  }
  // git replaces a directory by a file only if the directory is empty.
  const std::string folder = path + "/";
  const auto inner = behind_.upper_bound(folder);
  return inner != behind_.end() && inner->first.starts_with(folder);
}

void PatchSeries::settle(FileDiff& file) {
  const bool is_addition = file.kind == Change::Kind::added;
  if (file.omission == Omission::none &&
      (is_addition ? is_blocked(file.path) : behind_.contains(file.path)))
    file.omission = Omission::dependent;
  if (file.omission != Omission::none) note_omission(file);
}

WorkspaceChanges PatchSeries::add(std::vector<FileDiff> files) {
  // Deletions are settled first, since an addition can depend on them and they depend on no other.
  for (const bool deletions : {true, false}) {
    for (FileDiff& file : files) {
      if ((file.kind == Change::Kind::deleted) == deletions) settle(file);
    }
  }

  WorkspaceChanges result;
  std::size_t size = 0;
  std::map<Omission, std::vector<const FileDiff*>> omitted;
  for (const FileDiff& file : files) {
    if (file.omission == Omission::unlisted) continue;
    result.changes.push_back({file.kind, file.path, file.type});
    if (file.omission == Omission::none) {
      size += file.patch.size();
    } else {
      omitted[file.omission].push_back(&file);
      if (file.kind != Change::Kind::added) result.ignored_patch += file.patch;
    }
  }
  for (const auto& [omission, some] : omitted) result.left_out += note_on(omission, some);
  result.patch.reserve(result.left_out.size() + size);
  result.patch += result.left_out;
  for (const FileDiff& file : files) {
    if (file.omission == Omission::none) result.patch += file.patch;
  }
  return result;
}

}  // namespace sandfork::evals
