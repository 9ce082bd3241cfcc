#pragma once

#include <gmock/gmock.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <sstream>
#include <string>

#include <graft/core/error.hpp>

#include "core/src/io/files.hpp"

namespace graft::test {

/// Gives each test an empty folder.
class WithFolder : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((folder_ / name).parent_path());
    write_file(folder_ / name, content);
    return folder_ / name;
  }

 private:
  std::filesystem::path folder_ =
      std::filesystem::canonical(testing::TempDir()) / ("graft-test-" + std::to_string(getpid()));
};

/// The warnings that `work` gives, a line each, and then its InputError if it throws one.
inline std::string messages_of(const std::function<void()>& work) {
  std::ostringstream stream;
  const auto former = spdlog::default_logger();
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("test", std::make_shared<spdlog::sinks::ostream_sink_mt>(stream)));
  spdlog::set_pattern("%l: %v");
  try {
    work();
  } catch (const InputError& error) {
    stream << "error: " << error.what() << "\n";
  }
  spdlog::set_default_logger(former);
  return stream.str();
}

inline auto refuses(const std::string& text) { return testing::ThrowsMessage<InputError>(testing::HasSubstr(text)); }

}  // namespace graft::test
