#include "core/src/config/override_text.hpp"

#include "core/src/io/yaml_fields.hpp"
#include "core/src/util/text.hpp"

namespace graft {

std::string override_text(const std::string& key, const std::vector<std::string>& values) {
  std::string list;
  for (const std::string& value : values) {
    const std::string alone = YAML::Dump(in_one_line(std::vector{value}));
    list += (list.empty() ? "" : ",") + alone.substr(1, alone.size() - 2);
  }
  return shell_word(key + "=" + (values.size() == 1 ? list : "[" + list + "]"));
}

}  // namespace graft
