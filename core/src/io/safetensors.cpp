#include "core/src/io/safetensors.hpp"

#include <spdlog/fmt/fmt.h>
#include <nlohmann/json.hpp>

#include <map>

#include <graft/core/error.hpp>

#include "core/src/io/array_file.hpp"
#include "core/src/io/files.hpp"

namespace graft {
namespace {

constexpr std::size_t kLengthBytes = 8;
/// Other readers take a header of 100 MB, in which a text is escaped.
constexpr std::size_t kLongestInHeader = 32 << 20;
constexpr std::string_view kLongMetadataPrefix = "__metadata__.";
constexpr const char* kRemedy = "write it with safetensors.torch.save_file (pickled .pt files are never opened)";

NamedTensor read_tensor(const std::string& name, const nlohmann::json& entry, std::span<const std::byte> data,
                        const Location& where) {
  static const std::map<std::string, ElementType> types{
      {"F64", {'f', 8}}, {"F32", {'f', 4}}, {"F16", {'f', 2}}, {"BF16", {'B', 2}}, {"I64", {'i', 8}}};
  const auto dtype = entry.at("dtype").get<std::string>();
  const auto type = types.find(dtype);
  if (type == types.end())
    throw InputError(where, fmt::format("'{}' has the dtype {}; save it as float32", name, dtype));
  NamedTensor tensor{name, entry.at("shape").get<std::vector<std::int64_t>>()};
  const auto [first, last] = entry.at("data_offsets").get<std::pair<std::uint64_t, std::uint64_t>>();
  std::uint64_t bytes = type->second.bytes;
  bool overflow = false;
  for (const std::int64_t extent : tensor.shape) overflow = overflow || __builtin_mul_overflow(bytes, extent, &bytes);
  if (overflow || first > last || last > data.size() || last - first != bytes) {
    throw InputError(where, fmt::format("the file is truncated or damaged at '{}'; {}", name, kRemedy));
  }

  tensor.values.resize(bytes / type->second.bytes);
  convert_elements(type->second, data.subspan(first, bytes), std::span(tensor.values));
  return tensor;
}

}  // namespace

TensorFile read_safetensors(const std::filesystem::path& path) {
  const std::string content = read_file(path);
  const auto not_safetensors = [&] {
    return InputError({path}, fmt::format("not a safetensors file, or a truncated one; {}", kRemedy));
  };
  if (content.size() < kLengthBytes) throw not_safetensors();
  const auto length = deserialize<std::uint64_t>(content);
  if (length > content.size() - kLengthBytes) throw not_safetensors();
  const auto data = std::as_bytes(std::span(content)).subspan(kLengthBytes + length);
  try {
    TensorFile file;
    const auto header = nlohmann::json::parse(content.substr(kLengthBytes, length));
    for (const auto& entry : header.items()) {
      if (entry.key() == "__metadata__") {
        file.metadata.merge(entry.value().get<std::map<std::string, std::string>>());
      } else if (entry.key().starts_with(kLongMetadataPrefix)) {
        const auto [first, last] = entry.value().at("data_offsets").get<std::pair<std::uint64_t, std::uint64_t>>();
        if (first > last || last > data.size()) throw not_safetensors();
        file.metadata[entry.key().substr(kLongMetadataPrefix.size())] =
            content.substr(kLengthBytes + length + first, last - first);
      } else {
        file.tensors.push_back(read_tensor(entry.key(), entry.value(), data, {path}));
      }
    }
    return file;
  } catch (const nlohmann::json::exception&) {
    throw not_safetensors();
  }
}

void write_safetensors(const std::filesystem::path& path, const TensorFile& file) {
  nlohmann::json header;

  header["__metadata__"]["format"] = "pt";
  std::size_t end = 0;
  for (const NamedTensor& tensor : file.tensors) {
    const std::size_t first = end;
    end += tensor.values.size() * (tensor.integer ? sizeof(std::int64_t) : sizeof(float));
    header[tensor.name] = {
        {"dtype", tensor.integer ? "I64" : "F32"}, {"shape", tensor.shape}, {"data_offsets", {first, end}}};
  }

  std::vector<std::string_view> long_texts;
  for (const auto& [key, text] : file.metadata) {
    if (text.size() <= kLongestInHeader) {
      header["__metadata__"][key] = text;
      continue;
    }
    header[std::string(kLongMetadataPrefix) + key] = {
        {"dtype", "U8"}, {"shape", nlohmann::json::array({text.size()})}, {"data_offsets", {end, end + text.size()}}};
    end += long_texts.emplace_back(text).size();
  }

  std::string text = header.dump();
  text.resize((text.size() + kLengthBytes - 1) / kLengthBytes * kLengthBytes, ' ');
  OutputFile out(path);
  out.write(serialize(text));
  for (const NamedTensor& tensor : file.tensors) {
    if (tensor.integer) {
      for (const float value : tensor.values) out.write(serialize(static_cast<std::int64_t>(value)));
    } else {
      out.write({reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size() * sizeof(float)});
    }
  }
  for (const std::string_view long_text : long_texts) out.write(long_text);
  out.commit_to_disk();
}

}  // namespace graft
