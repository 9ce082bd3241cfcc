#include <graft/core/files.hpp>

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include <graft/core/byte_source.hpp>
#include <graft/core/error.hpp>

namespace graft {

std::string read_file(const std::filesystem::path& path) {
  const auto source = open_file(path);
  std::string content(source->size(), '\0');
  source->read(0, std::as_writable_bytes(std::span(content)));
  return content;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  const std::filesystem::path partial = path.string() + ".partial";
  std::ofstream file(partial, std::ios::binary);
  file << content;
  file.close();
  if (!file) {
    const int cause = errno;
    std::error_code ignored;
    std::filesystem::remove(partial, ignored);
    throw std::system_error(cause, std::generic_category(), "cannot write " + path.string());
  }
  std::filesystem::rename(partial, path);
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
