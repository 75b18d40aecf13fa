#pragma once

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "../core/error.h"

namespace kl::inject {

// An unbuffered file, so that a process which forks or dies leaves no partial writes.
class File {
 public:
  File(const std::string& path, const std::string& mode)
      : path_(path), file_(std::fopen(path.c_str(), (mode + "e").c_str()), std::fclose) {
    if (!file_) throw failure();
    std::setvbuf(file_.get(), nullptr, _IONBF, 0);
  }

  void write(std::string_view bytes) const {
    if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) throw failure();
  }

  void read(std::string& bytes) const {
    if (std::fread(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) throw failure();
  }

 private:
  Error failure() const { return Error("KL_FILE", path_ + ": " + std::strerror(errno)); }

  std::string path_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

}  // namespace kl::inject
