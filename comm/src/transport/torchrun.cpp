#include "comm/src/transport/torchrun.hpp"

#include <cstdlib>

#include "core/src/util/text.hpp"

namespace graft {
namespace {

std::string text_in(const char* variable) {
  const char* text = secure_getenv(variable);
  return text == nullptr ? "" : text;
}

}  // namespace

std::int64_t number_in(const char* variable) { return parse_integer(text_in(variable)).value_or(0); }

std::optional<Torchrun> Torchrun::find() {
  if (secure_getenv("TORCHELASTIC_RUN_ID") == nullptr || number_in("WORLD_SIZE") < 1) return {};
  // It is AGENT/attempt_N/LOCAL_RANK/error.json.
  const std::filesystem::path attempt =
      std::filesystem::path(text_in("TORCHELASTIC_ERROR_FILE")).parent_path().parent_path();
  return Torchrun{.rank = static_cast<int>(number_in("RANK")),
                  .size = static_cast<int>(number_in("WORLD_SIZE")),
                  .ranks_on_node = static_cast<int>(number_in("LOCAL_WORLD_SIZE")),
                  .store_host = text_in("MASTER_ADDR"),
                  .store_port = static_cast<std::uint16_t>(number_in("MASTER_PORT")),
                  .agent_has_store = text_in("TORCHELASTIC_USE_AGENT_STORE") == "True",
                  .has_restarted = number_in("TORCHELASTIC_RESTART_COUNT") > 0,
                  .agents_folder = attempt.filename().string().starts_with("attempt_") ? attempt.parent_path() : ""};
}

int launched_rank() { return static_cast<int>(number_in(Torchrun::find() ? "RANK" : "PMIX_RANK")); }

}  // namespace graft
