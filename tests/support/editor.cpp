// A static program that changes the files under its working directory. Each line of stdin is one
// operation, and gets one line of output: `ok`, or the error. `describe` prints the whole tree.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>

namespace {

namespace fs = std::filesystem;

/// The file's time depends on the text alone, so that two runs agree.
int write_text(const char* path, const std::string& text, int flag) {
  const int file = ::open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | flag, 0644);
  if (file < 0 || ::write(file, text.data(), text.size()) < 0) return -1;
  const timespec time{1000, static_cast<long>(std::hash<std::string>()(text) % 1000)};
  const std::array times{time, time};
  return ::futimens(file, times.data()) | ::close(file);
}

int describe() {
  std::set<fs::path> paths;
  for (const auto& entry : fs::recursive_directory_iterator(".")) paths.insert(entry.path());
  for (const fs::path& path : paths) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) < 0) return -1;
    std::ostringstream line;
    line << path << ' ' << std::oct << status.st_mode << ' ';
    if (S_ISLNK(status.st_mode)) line << fs::read_symlink(path);
    if (S_ISREG(status.st_mode))
      line << status.st_mtim.tv_nsec << ' ' << status.st_nlink << ' '
           << std::ifstream(path).rdbuf();
    std::cout << line.str() << '\n';
  }
  return 0;
}

int apply(const std::string& operation, const char* path, const std::string& other) {
  if (operation == "write") return write_text(path, other, O_TRUNC);
  if (operation == "append") return write_text(path, other, O_APPEND);
  if (operation == "mkdir") return ::mkdir(path, 0755);
  if (operation == "link") return ::link(path, other.c_str());
  if (operation == "symlink") return ::symlink(other.c_str(), path);
  if (operation == "chmod") return ::chmod(path, 0700 | (std::stoul(other) % 0100));
  if (operation == "rename") return ::rename(path, other.c_str());
  if (operation == "exchange")
    return ::renameat2(AT_FDCWD, path, AT_FDCWD, other.c_str(), RENAME_EXCHANGE);
  if (operation == "describe") return describe();
  std::error_code error;
  fs::remove_all(path, error);
  errno = error.value();
  return error ? -1 : 0;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  ::umask(022);
  for (std::string line; std::getline(std::cin, line);) {
    std::string operation;
    std::string path;
    std::string other;
    std::istringstream(line) >> operation >> path >> other;
    std::cout << (apply(operation, path.c_str(), other) == 0 ? "ok" : ::strerrorname_np(errno))
              << '\n'
              << std::flush;
  }
}
