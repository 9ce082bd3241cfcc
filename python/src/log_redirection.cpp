#include "python/src/log_redirection.hpp"

#include <spdlog/sinks/callback_sink.h>
#include <spdlog/spdlog.h>

#include "python/src/bindings.hpp"
#include "runtime/src/output/console.hpp"

namespace graft::python {
namespace {

void log_in_python(const char* level, std::string_view text) {
  const std::size_t first = text.find_first_not_of('\n');
  if (first == std::string_view::npos) return;
  text = text.substr(first, text.find_last_not_of('\n') + 1 - first);

  const py::gil_scoped_acquire gil;
  try {
    const py::object message = py::bytes(text).attr("decode")("utf-8", "replace");
    py::module_::import("logging").attr("getLogger")("graft").attr(level)("%s", message);
  } catch (py::error_already_set& error) {
    // Ctrl-C is raised in whatever Python code runs next, and must not end here.
    if (error.matches(PyExc_KeyboardInterrupt)) return PyErr_SetInterrupt();
    error.discard_as_unraisable("logging for Graft");
  }
}

const char* name_of_level(spdlog::level::level_enum level) {
  if (level >= spdlog::level::err) return "error";
  return level == spdlog::level::warn ? "warning" : "info";
}

class Redirection {
 public:
  Redirection()
      : former_logger_(spdlog::default_logger()),
        former_printer_(set_printer([](const std::string& text) { log_in_python("info", text); })) {
    // The GIL is its lock.
    const auto sink = std::make_shared<spdlog::sinks::callback_sink_st>([](const spdlog::details::log_msg& message) {
      log_in_python(name_of_level(message.level), {message.payload.data(), message.payload.size()});
    });
    spdlog::set_default_logger(std::make_shared<spdlog::logger>("graft", sink));
  }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  ~Redirection() {
    spdlog::set_default_logger(former_logger_);
    set_printer(std::move(former_printer_));
  }

 private:
  std::shared_ptr<spdlog::logger> former_logger_;
  Printer former_printer_;
};

}  // namespace

std::shared_ptr<void> redirect_logs() {
  static std::weak_ptr<Redirection> current;
  std::shared_ptr<Redirection> redirection = current.lock();
  if (!redirection) current = redirection = std::make_shared<Redirection>();
  return redirection;
}

}  // namespace graft::python
