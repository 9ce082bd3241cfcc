#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include <graft/core/error.hpp>
#include <graft/core/files.hpp>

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

inline auto refuses(const std::string& text) { return testing::ThrowsMessage<InputError>(testing::HasSubstr(text)); }

}  // namespace graft::test
