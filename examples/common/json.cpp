#include "examples/common/json.hpp"

#include <giz/array/gguf.hpp>
#include <nlohmann/json.hpp>

#include "examples/common/refuse.hpp"
#include "examples/common/text.hpp"

namespace examples {
namespace {

/// No model that we run has an array of arrays, or an integer from 2^63 on. They become true, which no reader takes.
nlohmann::json json_of(const giz::GgufValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer;
  if (const auto* number = std::get_if<double>(&value)) return *number;
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) return *texts;
  const auto* numbers = std::get_if<giz::Tensor>(&value);
  if (numbers == nullptr) return true;
  return is_float(numbers->dtype()) ? nlohmann::json(numbers->floats()) : nlohmann::json(numbers->ints());
}

std::string spelling_of(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::string quoted_as_json(const std::string& text) { return spelling_of(text); }

struct Json::File {
  explicit File(std::string source) : path(std::move(source)) {}

  std::string path;
  nlohmann::json root;
};

Json::Json(const std::filesystem::path& file) : Json(file.string(), read_file(file)) {}

Json::Json(const std::string& source, std::string_view text) {
  const auto file = std::make_shared<File>(source);
  try {
    file->root = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception&) {
    refuse(source, ": it is not whole JSON. ", replace_file);
  }
  file_ = file;
  value_ = &file_->root;
}

Json::Json(const std::string& source, const giz::Gguf& file) {
  const auto converted = std::make_shared<File>(source);
  for (const auto& [key, value] : file.metadata()) converted->root[key] = json_of(value);
  file_ = converted;
  value_ = &file_->root;
}

Json::Json(const Json& parent, const nlohmann::json& value, std::string name)
    : file_(parent.file_), value_(&value), name_(std::move(name)), depth_(parent.depth_ + 1) {
  constexpr int deepest = 64;  // Readers recurse.
  if (depth_ > deepest) refuse(file_->path, ": its entries nest over ", deepest, " deep. ", replace_file);
}

Json::operator bool() const { return !value_->is_null(); }

Json Json::operator[](const std::string& key) const {
  static const nlohmann::json missing;
  if (*this && !value_->is_object()) refuse_as_damaged("an object");
  const auto found = value_->find(key);
  return {*this, found == value_->end() ? missing : *found, name_.empty() ? key : name_ + '.' + key};
}

bool Json::contains(const std::string& key) const { return value_->contains(key); }
bool Json::is_list() const { return value_->is_array(); }
bool Json::is_object() const { return value_->is_object(); }
bool Json::is_text() const { return value_->is_string(); }

std::vector<Json> Json::items() const {
  if (!is_list()) refuse_as_damaged("a list");
  std::vector<Json> items;
  items.reserve(value_->size());
  for (const nlohmann::json& item : *value_)
    items.push_back({*this, item, name_ + '[' + std::to_string(items.size()) + ']'});
  return items;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  if (!value_->is_object()) refuse_as_damaged("an object");
  std::vector<std::pair<std::string, Json>> members;
  members.reserve(value_->size());
  for (const auto& [key, value] : value_->get_ref<const nlohmann::json::object_t&>())
    members.emplace_back(key, Json(*this, value, name_.empty() ? key : name_ + '.' + key));
  return members;
}

const std::string& Json::text() const {
  if (!value_->is_string() || !is_utf8(value_->get_ref<const std::string&>())) refuse_as_damaged("text");
  return value_->get_ref<const std::string&>();
}

bool Json::flag(bool usual) const {
  if (*this && !value_->is_boolean()) refuse_as_damaged("true or false");
  return *this ? value_->get<bool>() : usual;
}

std::int32_t Json::integer_from(int least) const {
  constexpr int most = 1 << 24;
  if (!value_->is_number_integer() || value_->get<double>() < least || value_->get<double>() > most)
    refuse_as_damaged(text_of("a whole number from ", least, " to ", most));
  return value_->get<std::int32_t>();
}

std::int32_t Json::id() const { return integer_from(0); }
std::int64_t Json::size() const { return integer_from(1); }

double Json::number(double usual) const {
  if (*this && !value_->is_number()) refuse_as_damaged("a number");
  return *this ? value_->get<double>() : usual;
}

float Json::positive() const {
  if (!value_->is_number() || !std::isnormal(value_->get<float>()) || *value_ < 0)
    refuse_as_damaged("a positive number");
  return value_->get<float>();
}

std::string_view Json::one_of(std::initializer_list<std::string_view> known) const {
  std::string choices;
  for (const std::string_view choice : known) {
    if (!*this || text() == choice) return choice;
    choices += text_of(choices.empty() ? "\"" : " or \"", choice, '"');
  }
  refuse(description(), ", which this program lacks. Choose a model with ", choices, '.');
}

bool Json::is_set() const {
  return !value_->empty() && *value_ != false && *value_ != 0 && !(is_text() && text().empty());
}

void Json::expect_unset() const {
  if (is_set()) refuse_as_lacking();
}

void Json::refuse_as_lacking() const {
  refuse(description(), ", which this program lacks. Choose a model without it.");
}

void Json::refuse_as_damaged(std::string_view wanted) const {
  refuse(description(), ", but must be ", wanted, ". ", replace_file);
}

std::string Json::description() const {
  const std::string value = !*this                ? "missing"
                            : is_list()           ? "a list"
                            : value_->is_object() ? "an object"
                                                  : spelling_of(*value_);
  return text_of(file_->path, ": ", name_.empty() ? "it" : name_, " is ", value);
}

}  // namespace examples
