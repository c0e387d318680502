#include "diff/patch.hpp"

#include <nettle/nettle-meta.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "base/text/strings.hpp"
#include "diff/binary_hunk.hpp"
#include "diff/hunks.hpp"

namespace sandfork::diff {
namespace {

/// Comparing takes memory for each line.
constexpr std::ptrdiff_t kMostLines = 4'000'000;
/// The old content only serves `git apply --reverse`, so it is not worth much room.
constexpr std::size_t kLargestReversible = std::size_t{1} << 20U;
constexpr const char* kBinaryMark = "\nGIT binary patch\n";

/// In quotes with escapes, unless it is plain. UTF-8 stays as it is.
std::string git_name(const std::string& path) {
  const bool keeps_high_bytes = is_utf8(path);
  std::string escaped;
  for (const char character : path) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !keeps_high_bytes)) {
      escaped += '\\';
      for (const unsigned shift : {6U, 3U, 0U})
        escaped += static_cast<char>('0' + ((byte >> shift) & 7U));
    } else {
      if (byte == '"' || byte == '\\') escaped += '\\';
      escaped += character;
    }
  }
  return escaped == path && path.find(' ') == std::string::npos ? path : '"' + escaped + '"';
}

std::string git_mode(const Blob& blob) {
  if (S_ISLNK(blob.mode)) return "120000";
  return (blob.mode & S_IXUSR) != 0 ? "100755" : "100644";
}

std::string_view content_of(const Blob* blob) {
  return blob != nullptr && blob->content ? std::string_view(*blob->content) : std::string_view();
}

bool is_text(std::string_view content) {
  return content.find('\0') == std::string_view::npos &&
         (std::ssize(content) <= kMostLines || std::ranges::count(content, '\n') <= kMostLines);
}

std::string object_id(const Blob* blob, ObjectFormat format) {
  const nettle_hash& hash = format == ObjectFormat::sha1 ? nettle_sha1 : nettle_sha256;
  std::vector<unsigned char> digest(hash.digest_size);
  if (blob == nullptr) return to_hex(digest);
  std::vector<std::max_align_t> context((hash.context_size / sizeof(std::max_align_t)) + 1);
  hash.init(context.data());
  const std::string header = "blob " + std::to_string(content_of(blob).size()) + '\0';
  for (const std::string_view part : {std::string_view(header), content_of(blob)}) {
    if (!part.empty())
      hash.update(context.data(), part.size(), reinterpret_cast<const std::uint8_t*>(part.data()));
  }
  hash.digest(context.data(), digest.size(), digest.data());
  return to_hex(digest);
}

std::optional<std::string> binary_body(const Blob* before, const Blob* after,
                                       const PatchStyle& style) {
  auto hunks = literal_hunk(content_of(after), style.room);
  if (!hunks) return std::nullopt;
  if (content_of(before).size() <= kLargestReversible)
    *hunks += literal_hunk(content_of(before), style.room).value_or("");
  const bool keeps_mode =
      before != nullptr && after != nullptr && git_mode(*before) == git_mode(*after);
  return "index " + object_id(before, style.format) + ".." + object_id(after, style.format) +
         (keeps_mode ? " " + git_mode(*after) : "") + kBinaryMark + *hunks;
}

/// What follows the lines about modes.
std::optional<std::string> body(const std::string& path, const Blob* before, const Blob* after,
                                const PatchStyle& style) {
  const std::string old_name = before != nullptr ? git_name("a/" + path) : "/dev/null";
  const std::string new_name = after != nullptr ? git_name("b/" + path) : "/dev/null";
  const bool is_read =
      (before == nullptr || before->content) && (after == nullptr || after->content);
  if (is_read && content_of(before) == content_of(after)) return "";
  if (is_read && is_text(content_of(before)) && is_text(content_of(after))) {
    std::string text = "--- " + old_name + "\n+++ " + new_name + "\n" +
                       make_hunks(content_of(before), content_of(after));
    // A text that does not fit as it is may fit compressed.
    if (text.size() <= style.room || !style.binary) return text;
  }
  if (is_read && style.binary) return binary_body(before, after, style);
  return "Binary files " + old_name + " and " + new_name + " differ\n";
}

/// One of the two may be missing.
std::optional<std::string> section(const std::string& path, const Blob* before, const Blob* after,
                                   const PatchStyle& style) {
  std::string modes;
  if (before == nullptr) {
    modes = "new file mode " + git_mode(*after) + "\n";
  } else if (after == nullptr) {
    modes = "deleted file mode " + git_mode(*before) + "\n";
  } else if (git_mode(*before) != git_mode(*after)) {
    modes = "old mode " + git_mode(*before) + "\nnew mode " + git_mode(*after) + "\n";
  }
  auto rest = body(path, before, after, style);
  if (!rest || (modes.empty() && rest->empty())) return rest;
  return "diff --git " + git_name("a/" + path) + " " + git_name("b/" + path) + "\n" + modes + *rest;
}

struct EditedHunk {
  /// The hunk as the patch has it.
  std::string text;
  /// The content after the edit. It is unset if the edit changed nothing.
  std::optional<std::string> new_content{};
};

EditedHunk take_and_edit_hunk(std::string_view& patch, std::size_t largest,
                              const std::function<std::string(const std::string&)>& edit) {
  const std::string_view start = patch;
  const auto content = take_literal_hunk(patch, largest);
  EditedHunk hunk{std::string(start.substr(0, start.size() - patch.size()))};
  if (!content) return hunk;
  if (std::string edited = edit(*content); edited != *content) hunk.new_content = std::move(edited);
  return hunk;
}

/// As NTFS reads it, which git allows for on every system.
std::string as_on_windows(std::string_view name) {
  name = name.substr(0, name.find(':'));
  return lower_case(name.substr(0, name.find_last_not_of(". ") + 1));
}

}  // namespace

std::optional<std::string> make_patch(const std::string& path, const std::optional<Blob>& before,
                                      const std::optional<Blob>& after, const PatchStyle& style) {
  std::optional<std::string> patch = "";
  if (before && after && S_ISLNK(before->mode) == S_ISLNK(after->mode)) {
    patch = section(path, &*before, &*after, style);
  } else {
    // Between a file and a symlink, git wants a deletion and then an addition.
    const auto deletion = before ? section(path, &*before, nullptr, style) : patch;
    const auto addition = after ? section(path, nullptr, &*after, style) : patch;
    if (!deletion || !addition) return std::nullopt;
    patch = *deletion + *addition;
  }
  if (patch && patch->size() > style.room) return std::nullopt;
  return patch;
}

std::string edit_binary_files(std::string_view patch, std::size_t largest,
                              const std::function<std::string(const std::string&)>& edit) {
  constexpr std::size_t kSha1Digits = 40;
  const std::string_view mark = kBinaryMark;
  std::string result;
  for (std::size_t at = 0; (at = patch.find(mark)) != std::string_view::npos;) {
    // The head ends with the line `index OLD..NEW`, which may have a mode after the ids.
    std::string head(patch.substr(0, at));
    patch.remove_prefix(at + mark.size());
    EditedHunk forward = take_and_edit_hunk(patch, largest, edit);
    const EditedHunk reverse = take_and_edit_hunk(patch, largest, edit);
    const std::size_t dots = head.rfind("..");
    if (forward.new_content && dots != std::string::npos) {
      const std::size_t digits = std::min(head.find(' ', dots), head.size()) - dots - 2;
      const auto format = digits == kSha1Digits ? ObjectFormat::sha1 : ObjectFormat::sha256;
      const Blob after{.content = std::move(forward.new_content)};
      head.replace(dots + 2, digits, object_id(&after, format));
      forward.text = literal_hunk(content_of(&after), SIZE_MAX).value_or("");
    }
    result.append(head).append(mark).append(forward.text);
    // git checks the old content against the old id, which must stay that of the real file.
    if (!reverse.new_content) result.append(reverse.text);
  }
  return result.append(patch);
}

bool is_fit_for_git(const std::string& path, bool is_symlink) {
  const std::string slashed = replace_all(path, "\\", "/");
  return std::ranges::none_of(split(slashed, '/'), [&](std::string_view part) {
    const std::string name = as_on_windows(part);
    const bool is_gitmodules =
        name == ".gitmodules" || name.starts_with("gitmod~") || name.starts_with("gi7eba~");
    return name == ".git" || name == "git~1" || (is_symlink && is_gitmodules);
  });
}

}  // namespace sandfork::diff
