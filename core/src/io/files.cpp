#include "core/src/io/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include <graft/core/error.hpp>

#include "core/src/io/byte_source.hpp"

namespace graft {

std::string read_file(const std::filesystem::path& path) {
  const auto source = open_file(path);
  std::string content(source->size(), '\0');
  source->read(0, std::as_writable_bytes(std::span(content)));
  return content;
}

int flush_to_disk(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  return error;
}

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)), partial_(path_.string() + ".partial"), stream_(partial_, std::ios::binary) {
  check();
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  if (!partial_.empty()) std::filesystem::remove(partial_, ignored);
}

void OutputFile::write(std::string_view bytes) {
  stream_ << bytes;
  check();
}

void OutputFile::seek(std::int64_t offset) { stream_.seekp(offset); }

void OutputFile::commit() {
  stream_.close();
  check();
  std::filesystem::rename(partial_, path_);
  partial_.clear();
}

void OutputFile::commit_to_disk() {
  stream_.flush();
  check();
  if (const int error = flush_to_disk(partial_))
    throw std::system_error(error, std::generic_category(), "cannot write " + path_.string());
  commit();
  flush_to_disk(std::filesystem::absolute(path_).parent_path());  // not every file system can
}

void OutputFile::check() const {
  if (!stream_) throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

FolderLock::FolderLock(const std::filesystem::path& folder) : descriptor_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
  // A file system without locks fails in another way, and goes unguarded.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  close(descriptor_);
  throw InputError({folder}, "another run is writing here; wait for its end, or choose another folder");
}

FolderLock::~FolderLock() { close(descriptor_); }

void write_file(const std::filesystem::path& path, std::string_view content) {
  OutputFile file(path);
  file.write(content);
  file.commit();
}

std::vector<std::string> list_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) names.push_back(entry.path().filename());
  if (error)
    throw InputError({folder}, "cannot be listed (" + error.message() + "); check the path and its permissions");
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
  std::ranges::sort(names);
  return names;
}

void make_output_folder(const std::filesystem::path& folder) {
  try {
    std::filesystem::create_directories(folder);
    const auto probe = folder / (".probe" + std::to_string(getpid()));
    write_file(probe, "x");
    std::filesystem::remove(probe);
  } catch (const std::system_error& error) {
    throw InputError({folder}, "cannot write to this folder (" + error.code().message() + "); choose another");
  }
}

}  // namespace graft
