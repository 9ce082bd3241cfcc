#include "core/src/config/key_reference.hpp"

#include <spdlog/fmt/fmt.h>

#include <ranges>

#include <spdlog/fmt/ranges.h>
#include "core/src/config/config_schema.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

std::string default_of(const Key& key) {
  if (key.value.IsNull()) return "";
  std::string text = YAML::Dump(key.value);
  if (text.ends_with('.')) text += '0';
  return text;
}

std::string section_of(const Key& key) {
  const auto dot = key.name.find('.');
  return dot == std::string::npos ? "General" : key.name.substr(0, dot);
}

/// With what the models tell of themselves.
std::string full_meaning(const Key& key, const ModelInfos& models) {
  std::string text(meaning_of_key(key.name));
  const std::string own_name = key.name.starts_with("model.") ? key.name.substr(std::size("model")) : "";
  std::vector<std::string> readers;
  for (const auto& [name, model] : models) {
    if (key.name == "model.type") text += fmt::format(" `{}`{}{}.", name, model.help.empty() ? "" : ": ", model.help);
    for (const auto& [option, help] : model.options) {
      if (key.name == "model.options") text += fmt::format(" `{}` of `{}`: {}.", option, name, help);
    }
    if (model.keys && reads_key(model, own_name)) readers.push_back("`" + name + "`");
  }
  return readers.empty() ? text : fmt::format("{} For {}.", text, fmt::join(readers, ", "));
}

/// In lines that fit a terminal.
std::string indented(std::string_view meaning) {
  constexpr std::size_t kWidth = 80;
  constexpr std::string_view kIndent = "   ";
  std::string text;
  std::string line(kIndent);
  for (const auto word : std::views::split(meaning, ' ')) {
    if (line.size() + 1 + word.size() > kWidth) text += std::exchange(line, kIndent) + "\n";
    line += " " + std::string(word.begin(), word.end());
  }
  return text + line + "\n";
}

}  // namespace

std::string describe_keys(std::string_view prefix, const ModelInfos& models) {
  std::string text;
  for (const Key& key : keys_of({})) {
    if (!key.name.starts_with(prefix)) continue;
    const std::string value = default_of(key);
    text +=
        fmt::format("{}{} ({})\n{}", text.empty() ? "" : "\n", key.name,
                    value.empty() ? "not set by default" : "default: " + value, indented(full_meaning(key, models)));
  }
  if (text.empty())
    throw InputError(fmt::format("no key starts with {}; graft keys lists them all", quote(std::string(prefix))));
  return text;
}

std::string keys_page(const ModelInfos& models) {
  std::string page = R"(# Keys

This page lists every key of a [configuration](configuration.md). `graft keys` prints the same in a terminal, and
`graft keys train` prints only the keys that start with `train`. A key with an empty default is not set.

A dot in a key stands for nesting in the YAML file. These two mean the same:

```sh
graft train job.yaml train.epochs=50
```

```yaml
train:
  epochs: 50
```

<!-- Written by graft keys --markdown from core/src/config/key_meanings.cpp. -->
)";
  for (const std::string_view section : {"dataset", "model", "link", "train", "predict", "plan", "comm", "General"}) {
    page += fmt::format("\n## {}\n\n| Key | Default | Meaning |\n|---|---|---|\n", section);
    for (const Key& key : keys_of({})) {
      if (section_of(key) != section) continue;
      const std::string value = default_of(key);
      page += fmt::format("| `{}` | {} | {} |\n", key.name, value.empty() ? "" : "`" + value + "`",
                          full_meaning(key, models));
    }
  }
  return page;
}

}  // namespace graft
