#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>

namespace graft {

/// Where the user's input is at fault. Lines count from 1; 0 means the file as a whole.
struct Location {
  std::filesystem::path file;
  std::int64_t line = 0;
};

/// Bad input: something that the user can put right. The message names the cause and the remedy.
class InputError : public std::runtime_error {
 public:
  explicit InputError(const std::string& message) : std::runtime_error(message) {}
  InputError(const Location& where, const std::string& message)
      : std::runtime_error(where.file.string() + (where.line > 0 ? ":" + std::to_string(where.line) : "") + ": " +
                           message) {}
};

/// A model used the layer API against its contract.
class ContractError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace graft
