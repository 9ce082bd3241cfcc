#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"

namespace graft {

struct JobArguments {
  std::filesystem::path config;
  std::vector<std::string> overrides;
  bool may_name_a_run = false;  // `config` may be a run's folder
  MemoryArrays arrays;          // in place of `config`
  bool has_given_model = false;
  std::string given_notes;  // as in ModelOptions
};

/// Connects the ranks, runs `work` on every rank, reports any error, and returns the exit status.
int run_on_ranks(const std::function<void(Transport&)>& work, double timeout_seconds = kDefaultTimeoutSeconds);

/// The same for a command that has settings: the defaults, if `arguments` name no file, and the overrides. Only rank 0
/// needs the file. Ranks that run another version or command, or were given other settings, are refused; each may have
/// its own `device` and `threads`.
int run_configured(const std::string& command, const JobArguments& arguments,
                   const std::function<void(Transport&, const Config&)>& work);

/// Collective, for a program that holds its own transport: the settings, as `run_configured` agrees on them. Bad input
/// is an AgreedError.
Config agree_on_settings(Transport& transport, const std::string& command, const JobArguments& arguments);

/// Runs work that needs no other rank.
int run_alone(const std::function<void()>& work);

/// Without LibTorch's stack trace.
std::string message_of(const std::exception& error);

}  // namespace graft
