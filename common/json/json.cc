#include "common/json/json.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/limits.h"
#include "common/base/suggestions.h"
#include "common/json/json_text.h"
#include "simdjson.h"

namespace postern {
namespace {

// Builds a tree from SAX events. The library's builder has no depth limit,
// accepts duplicate keys, and rounds numbers.
template <typename Tree>
class TreeBuilder : public nlohmann::json_sax<Tree> {
 public:
  static absl::StatusOr<Tree> Parse(absl::string_view text,
                                    size_t max_depth = kMaxJsonDepth) {
    TreeBuilder builder;
    builder.max_depth_ = max_depth;
    if (Tree::sax_parse(text.begin(), text.end(), &builder)) {
      return std::move(builder.root_);
    }
    return absl::InvalidArgumentError(builder.error_message_);
  }

  bool null() override { return AddValue(nullptr); }
  bool boolean(bool value) override { return AddValue(value); }
  bool number_integer(int64_t value) override { return AddValue(value); }
  bool number_unsigned(uint64_t value) override { return AddValue(value); }
  bool number_float(double value, const std::string& text) override {
    return AddValue(Tree(value).dump() == text
                        ? Tree(value)
                        : Tree::binary({text.begin(), text.end()}));
  }
  bool string(std::string& value) override {
    return AddValue(std::move(value));
  }
  bool binary(typename Tree::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override {
    return OpenContainer(Tree::object());
  }
  bool start_array(size_t /*size*/) override {
    return OpenContainer(Tree::array());
  }
  bool end_object() override { return CloseContainer(); }
  bool end_array() override { return CloseContainer(); }

  bool key(std::string& name) override {
    const auto [member, is_new] =
        container_stack_.back()->emplace(name, nullptr);
    slot_ = &*member;
    if (!is_new) {
      error_message_ =
          absl::StrCat("the key ", Quote(name),
                       " is duplicated in one object; remove the duplicate");
    }
    return is_new;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::detail::exception& error) override {
    // "[id] parse error at line 1, column 2: cause; last read: 'text'"
    const std::string message = error.what();
    const size_t location_start = message.find("line ");
    error_message_ =
        location_start == std::string::npos
            ? "a number is too large; send it as a string"
            : message.substr(location_start,
                             message.find("; last read") - location_start);
    return false;
  }

 private:
  bool AddValue(Tree value) {
    if (!container_stack_.empty() && container_stack_.back()->is_array()) {
      slot_ = &container_stack_.back()->emplace_back();
    }
    *slot_ = std::move(value);
    return true;
  }

  bool OpenContainer(Tree container) {
    AddValue(std::move(container));
    container_stack_.push_back(slot_);
    if (container_stack_.size() <= max_depth_) return true;
    error_message_ =
        absl::StrCat("nested deeper than the limit max-json-depth (",
                     max_depth_, " levels)");
    return false;
  }

  bool CloseContainer() {
    container_stack_.pop_back();
    return true;
  }

  size_t max_depth_ = 0;
  Tree root_;
  Tree* slot_ = &root_;  // The destination of the next value.
  std::vector<Tree*> container_stack_;
  std::string error_message_;
};

// The simdjson parser retains buffers sized for its longest input.
constexpr size_t kMaxSimdjsonBytes = size_t{64} << 10;

// Converts `value` to `tree`. Returns false for a floating-point number, a
// duplicate key or nesting deeper than `remaining_depth`.
bool ConvertElement(simdjson::dom::element value, size_t remaining_depth,
                    Json& tree) {
  using Type = simdjson::dom::element_type;
  switch (value.type()) {
    case Type::OBJECT: {
      auto& members = (tree = Json::object()).get_ref<Json::object_t&>();
      const simdjson::dom::object object = value.get_object().value_unsafe();
      for (const auto [key, member] : object) {
        const auto [it, is_new] = members.try_emplace(std::string(key));
        if (remaining_depth == 0 || !is_new ||
            !ConvertElement(member, remaining_depth - 1, it->second))
          return false;
      }
      return remaining_depth > 0;
    }
    case Type::ARRAY: {
      tree = Json::array();
      const simdjson::dom::array items = value.get_array().value_unsafe();
      for (const simdjson::dom::element item : items) {
        if (remaining_depth == 0 ||
            !ConvertElement(item, remaining_depth - 1, tree.emplace_back()))
          return false;
      }
      return remaining_depth > 0;
    }
    case Type::STRING:
      tree = value.get_string().value_unsafe();
      return true;
    case Type::BOOL:
      tree = value.get_bool().value_unsafe();
      return true;
    case Type::NULL_VALUE:
      return true;
    case Type::INT64:
    case Type::UINT64:
      tree = value.is_uint64() ? Json(value.get_uint64().value_unsafe())
                               : Json(value.get_int64().value_unsafe());
      return true;
    default:
      return false;
  }
}

template <typename Tree>
void AppendSerialized(const Tree& value, std::string& out) {
  if (value.is_string()) {
    AppendJsonString(value.template get_ref<const std::string&>(), out);
  } else if (value.is_binary()) {
    out.append(value.get_binary().begin(), value.get_binary().end());
  } else if (value.is_primitive()) {
    out += value.dump();
  } else {
    out += value.is_object() ? '{' : '[';
    for (auto item = value.begin(); item != value.end(); ++item) {
      if (item != value.begin()) out += ',';
      if (value.is_object()) {
        AppendJsonString(item.key(), out);
        out += ':';
      }
      AppendSerialized(*item, out);
    }
    out += value.is_object() ? '}' : ']';
  }
}

}  // namespace

size_t FindJsonStringEnd(absl::string_view text, size_t open_index) {
  size_t i = open_index + 1;
  while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2 : 1;
  return i;
}

void StripJsonComments(std::string& text, bool strips_trailing_commas) {
  size_t last_comma = std::string::npos;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_line_comment = text.compare(i, 2, "//") == 0;
    if (is_line_comment || text.compare(i, 2, "/*") == 0) {
      size_t end = is_line_comment
                       ? std::min(text.find_first_of("\r\n", i), text.size())
                       : text.find("*/", i + 2);
      if (end == std::string::npos) return;  // The parser reports it.
      if (!is_line_comment) end += 2;
      for (; i < end; ++i) text[i] = text[i] == '\n' ? '\n' : ' ';
      --i;
    } else if (const char c = text[i]; !absl::ascii_isspace(c)) {
      if ((c == ']' || c == '}') && last_comma != std::string::npos) {
        text[last_comma] = ' ';
      }
      last_comma = strips_trailing_commas && c == ',' ? i : std::string::npos;
      if (c == '"') i = FindJsonStringEnd(text, i);
    }
  }
}

absl::StatusOr<Json> ParseJson(absl::string_view text, size_t max_depth) {
  // simdjson is several times faster for most messages. It preserves neither
  // floating-point text nor error locations, so those cases fall back to
  // TreeBuilder.
  thread_local simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (Json tree;
      text.size() <= kMaxSimdjsonBytes &&
      parser.parse(text.data(), text.size()).get(root) == simdjson::SUCCESS &&
      ConvertElement(root, max_depth, tree))
    return tree;
  return TreeBuilder<Json>::Parse(text, max_depth);
}

absl::StatusOr<OrderedJson> ParseJsonFile(std::string text) {
  if (absl::StrContains(text, '\0')) {
    return absl::InvalidArgumentError(
        "the file is not UTF-8 (it may be UTF-16); save it as UTF-8");
  }
  StripJsonComments(text, /*strips_trailing_commas=*/true);
  return TreeBuilder<OrderedJson>::Parse(text);
}

std::string DumpJson(const Json& value) {
  std::string text;
  AppendSerialized(value, text);
  return text;
}

std::string DumpJson(const OrderedJson& value) {
  std::string text;
  AppendSerialized(value, text);
  return text;
}

bool IsUtf8(absl::string_view text) { return Json::accept(ToJsonString(text)); }

std::string ToText(const Json& value) {
  return value.is_string() ? value.get<std::string>() : DumpJson(value);
}

const Json& GetMemberOrNull(const Json& object, absl::string_view key) {
  static const Json* const kNull = new Json();
  const auto it = object.find(std::string_view(key.data(), key.size()));
  return it == object.end() ? *kNull : *it;
}

const Json& GetMemberAtPath(const Json& object, absl::string_view path) {
  const Json* member = &GetMemberOrNull(object, path);
  for (size_t dot = path.find('.'); member->is_null() && object.is_object() &&
                                    dot != absl::string_view::npos;
       dot = path.find('.', dot + 1)) {
    member = &GetMemberAtPath(GetMemberOrNull(object, path.substr(0, dot)),
                              path.substr(dot + 1));
  }
  return *member;
}

absl::string_view GetStringOrEmpty(const Json& value) {
  if (!value.is_string()) return {};
  return value.get_ref<const std::string&>();
}

}  // namespace postern
