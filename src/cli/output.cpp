#include "cli/output.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <random>

#include "tutti/error.hpp"

namespace tutti::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& path, int cause) {
  throw Error(Error::Kind::system,
              fmt::format("cannot write {}: {}", path == "-" ? "the standard output" : path, std::strerror(cause)));
}

/// A file on its way to `path`. A device or a pipe cannot be replaced, so it is written directly.
class Draft {
 public:
  explicit Draft(const std::string& path) : path_(path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (path == "-") {
      std::fflush(stdout);
      descriptor_ = dup(STDOUT_FILENO);
    } else if (fs::exists(status) && !fs::is_regular_file(status)) {
      descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    } else {
      target_ = fs::weakly_canonical(path, error);  // A link keeps pointing at its file.
      if (error || target_.empty()) fail(path, error ? error.value() : ENOENT);
      temporary_ = target_.parent_path() / fmt::format(".tutti-{:08x}", std::random_device()());
      descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      if (descriptor_ >= 0 && fs::exists(status)) fs::permissions(temporary_, status.permissions(), error);
    }
    if (descriptor_ < 0) fail(path, errno);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    close(descriptor_);
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }

  void finish(std::string_view text) {
    while (!text.empty()) {
      const ssize_t written = write(descriptor_, text.data(), text.size());
      if (written < 0) fail(path_, errno);
      text.remove_prefix(written);
    }
    if (temporary_.empty()) return;
    if (fsync(descriptor_) != 0 || std::rename(temporary_.c_str(), target_.c_str()) != 0) fail(path_, errno);
    temporary_.clear();
  }

 private:
  std::string path_;
  fs::path target_, temporary_;
  int descriptor_;
};

}  // namespace

void write_output(const std::string& path, std::string_view text) { Draft(path).finish(text); }

void check_output(const std::string& path) {
  // To open and close a pipe would tell its reader that the text has ended.
  if (std::error_code ignored; !fs::is_fifo(path, ignored)) const Draft trial(path);
}

}  // namespace tutti::cli
