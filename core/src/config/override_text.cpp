#include "core/src/config/override_text.hpp"

#include "core/src/io/yaml_fields.hpp"
#include "core/src/util/text.hpp"

namespace graft {

std::string yaml_text(const std::string& text) {
  const std::string in_list = YAML::Dump(in_one_line(std::vector{text}));
  return in_list.substr(1, in_list.size() - 2);
}

std::string override_text(const std::string& key, const std::vector<std::string>& values) {
  std::string list;
  for (const std::string& value : values) list += (list.empty() ? "" : ",") + yaml_text(value);
  return shell_word(key + "=" + (values.size() == 1 ? list : "[" + list + "]"));
}

}  // namespace graft
