#pragma once

#include <sys/types.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace graft {

using Words = std::vector<std::string>;

/// The words as a shell would take them.
std::string command_text(const Words& command);

/// A program that runs without input, in a process group of its own, so that Ctrl-C reaches only its parent.
class Child {
 public:
  enum Output : std::uint8_t { kShown, kKept };

  /// Throws InputError if there is no such program.
  Child(const Words& command, Output output);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  /// Kills it if it still runs.
  ~Child();

  /// Its exit status as a shell gives it, if it ends within so many seconds.
  std::optional<int> wait(double seconds);
  void signal(int number) const;
  /// What it has written, to either stream, if that is kept.
  std::string output() const;

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> kept_{nullptr, &std::fclose};
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace graft
