#include "executor-service/encoding/value_encoder.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/json/json_number.h"
#include "common/json/json_text.h"

namespace postern::executor {
namespace {

constexpr absl::string_view kMaxExactInteger = "9007199254740992";
constexpr size_t kDoubleDigits = 15;
constexpr size_t kMaxDoubleDecimals = 307;

void AppendText(absl::string_view text, std::string& output) {
  output.append(text.data(), text.size());
}

bool IsIntegerExactAsDouble(absl::string_view text) {
  const absl::string_view digits = absl::StripPrefix(text, "-");
  return std::pair(digits.size(), digits) <=
         std::pair(kMaxExactInteger.size(), kMaxExactInteger);
}

// Returns false for "NaN", "Infinity" and "-Infinity", which end in a letter.
bool IsFinite(absl::string_view text) {
  return !text.empty() && absl::ascii_isdigit(text.back());
}

bool IsNumericExactAsDouble(absl::string_view text) {
  if (!IsFinite(text)) return false;
  if (text.size() <= kDoubleDigits) return true;
  const size_t first_digit_index = text.find_first_not_of("-0.");
  if (first_digit_index == absl::string_view::npos) return true;
  const size_t last_digit_index = text.find_last_not_of("0.");
  const size_t point_index = std::min(text.find('.'), text.size());
  const size_t digit_count =
      last_digit_index - first_digit_index +
      (first_digit_index < point_index && point_index < last_digit_index ? 0
                                                                         : 1);
  return digit_count <= kDoubleDigits &&
         first_digit_index <= point_index + kMaxDoubleDecimals &&
         IsIntegerExactAsDouble(text.substr(0, point_index));
}

void AppendNumber(absl::string_view text, bool fits_double,
                  std::string& output) {
  fits_double ? AppendText(text, output) : AppendJsonString(text, output);
}

// Appends `text` without insignificant whitespace: a reply must be a single
// line, and the json type preserves input formatting.
void AppendCompactJson(absl::string_view text, std::string& output) {
  bool in_string = false;
  size_t span_start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (c == '\\') {
      ++i;
    } else if (!in_string && absl::ascii_isspace(c)) {
      AppendText(text.substr(span_start, i - span_start), output);
      span_start = i + 1;
    } else if (!in_string && (c == '-' || absl::ascii_isdigit(c))) {
      const absl::string_view number =
          text.substr(i, text.find_first_not_of("0123456789+-.eE", i) - i);
      if (!RoundTripsThroughDouble(number)) {
        AppendText(text.substr(span_start, i - span_start), output);
        AppendJsonString(number, output);
        span_start = i + number.size();
      }
      i += number.size() - 1;
    }
  }
  AppendText(text.substr(span_start), output);
}

// "2026-03-01 00:30:00+00 BC" becomes "2026-03-01T00:30:00+00:00 BC".
void AppendTimestamp(absl::string_view text, bool with_zone,
                     std::string& output) {
  const size_t space_index = text.find(' ');
  if (space_index == absl::string_view::npos)
    return AppendJsonString(text, output);
  absl::string_view time = text.substr(space_index + 1);
  const bool is_bc = absl::ConsumeSuffix(&time, " BC");
  const bool lacks_minutes =
      with_zone && time.size() >= 3 && time[time.size() - 3] != ':';
  absl::StrAppend(&output, "\"", text.substr(0, space_index), "T", time,
                  lacks_minutes ? ":00" : "", is_bc ? " BC\"" : "\"");
}

void AppendBytes(absl::string_view text, std::string& output) {
  std::string bytes;
  const auto parse_hex_digit = [](char c) {
    return (c & 0xF) + (c > '9' ? 9 : 0);
  };
  bytes.reserve(text.size() / 2);
  if (absl::ConsumePrefix(&text, "\\x")) {
    for (size_t i = 0; i + 1 < text.size(); i += 2)
      bytes += static_cast<char>((parse_hex_digit(text[i]) << 4) |
                                 parse_hex_digit(text[i + 1]));
  } else {
    // With bytea_output = escape, the escapes are a subset of C's.
    absl::CUnescape(text, &bytes);
  }
  absl::StrAppend(&output, "\"", absl::Base64Escape(bytes), "\"");
}

// Consumes one quoted array or composite element from the start of `text`, and
// returns it unescaped.
std::string ConsumeQuotedElement(absl::string_view& text) {
  std::string value;
  size_t i = 1;
  for (; i + 1 < text.size(); ++i) {
    if (text[i] == '"' && text[i + 1] != '"') break;
    if (text[i] == '"' || text[i] == '\\') ++i;
    value += text[i];
  }
  text.remove_prefix(std::min(i + 1, text.size()));
  return value;
}

// Consumes one unquoted element from `text`, up to `separator` or `terminator`.
absl::string_view ConsumeUnquotedElement(absl::string_view& text,
                                         char separator, char terminator) {
  const auto* end = std::ranges::find_if(
      text, [=](char c) { return c == separator || c == terminator; });
  const absl::string_view value = text.substr(0, end - text.begin());
  text.remove_prefix(value.size());
  return value;
}

}  // namespace

void ValueEncoder::AppendJson(absl::string_view text,
                              std::string& output) const {
  switch (kind_) {
    case Kind::kString:
    case Kind::kServerEncoded:
      return AppendJsonString(text, output);
    case Kind::kBool:
      return AppendText(text == "t" ? "true" : "false", output);
    case Kind::kSmallInteger:
      return AppendText(text, output);
    case Kind::kBigInteger:
      return AppendNumber(text, IsIntegerExactAsDouble(text), output);
    case Kind::kFloat:
      return AppendNumber(text == "-0" ? "0" : text, IsFinite(text), output);
    case Kind::kNumeric:
      return AppendNumber(text, IsNumericExactAsDouble(text), output);
    case Kind::kJson:
      return AppendCompactJson(text, output);
    case Kind::kTimestamp:
    case Kind::kTimestampWithZone:
      return AppendTimestamp(text, kind_ == Kind::kTimestampWithZone, output);
    case Kind::kBytes:
      return AppendBytes(text, output);
    case Kind::kArray:
      return AppendArray(text, output);
    case Kind::kVector:
      return AppendArray(
          absl::StrCat("{", absl::StrJoin(absl::StrSplit(text, ' '), ","), "}"),
          output);
    case Kind::kComposite:
      return AppendComposite(text, output);
  }
}

void ValueEncoder::AppendArray(absl::string_view text,
                               std::string& output) const {
  const ValueEncoder& element = *children_.front().encoder;
  // Skips bounds such as "[0:1]=", which to_jsonb drops too.
  text.remove_prefix(std::min(text.find('{'), text.size()));
  while (!text.empty()) {
    const char c = text.front();
    if (c == '{' || c == '}') {
      output += c == '{' ? '[' : ']';
      text.remove_prefix(1);
    } else if (c == delimiter_) {
      output += ',';
      text.remove_prefix(1);
    } else if (c == '"') {
      element.AppendJson(ConsumeQuotedElement(text), output);
    } else if (const auto unquoted =
                   ConsumeUnquotedElement(text, delimiter_, '}');
               unquoted == "NULL") {
      output += "null";
    } else {
      element.AppendJson(unquoted, output);
    }
  }
}

void ValueEncoder::AppendComposite(absl::string_view text,
                                   std::string& output) const {
  output += '{';
  for (const ChildEncoder& field : children_) {
    if (&field != &children_.front()) output += ',';
    output += field.key;
    if (!text.empty()) text.remove_prefix(1);  // The parenthesis or comma.
    if (absl::StartsWith(text, "\"")) {
      field.encoder->AppendJson(ConsumeQuotedElement(text), output);
    } else if (const auto unquoted = ConsumeUnquotedElement(text, ',', ')');
               unquoted.empty()) {
      output += "null";
    } else {
      field.encoder->AppendJson(unquoted, output);
    }
  }
  output += '}';
}

struct ValueEncoders::TypeIndex {
  absl::flat_hash_map<uint32_t, const v1::Type*> types;
  absl::flat_hash_map<uint32_t, const v1::Relation*> relations;
  bool prints_iso_dates = true;
};

ValueEncoders::ValueEncoders(const v1::Catalog& catalog) {
  fallback_encoder_.kind_ = ValueEncoder::Kind::kServerEncoded;
  TypeIndex index{.prints_iso_dates = catalog.session().has_iso_date_style()};
  for (const v1::Type& type : catalog.types()) index.types[type.oid()] = &type;
  for (const v1::Relation& relation : catalog.relations()) {
    index.relations[relation.oid()] = &relation;
  }
  for (const v1::Type& type : catalog.types()) BuildEncoder(type.oid(), index);
}

const ValueEncoder& ValueEncoders::GetEncoder(uint32_t oid) const {
  const auto it = encoders_.find(oid);
  return it == encoders_.end() ? fallback_encoder_ : it->second;
}

const ValueEncoder& ValueEncoders::BuildEncoder(uint32_t oid,
                                                const TypeIndex& index) {
  using enum ValueEncoder::Kind;
  static const auto& kBuiltInKinds =
      *new absl::flat_hash_map<absl::string_view, ValueEncoder::Kind>{
          {"bool", kBool},           {"int2", kSmallInteger},
          {"int4", kSmallInteger},   {"int8", kBigInteger},
          {"float4", kFloat},        {"float8", kFloat},
          {"numeric", kNumeric},     {"json", kJson},
          {"jsonb", kJson},          {"bytea", kBytes},
          {"timestamp", kTimestamp}, {"timestamptz", kTimestampWithZone},
          {"int2vector", kVector},   {"oidvector", kVector},
          {"record", kServerEncoded}};
  const auto it = index.types.find(oid);
  if (it == index.types.end() || encoders_.contains(oid))
    return GetEncoder(oid);
  const v1::Type& type = *it->second;

  ValueEncoder encoder;
  if (type.kind() == "d") {
    encoder = BuildEncoder(type.base_oid(), index);
  } else if (type.element_oid() != 0) {
    encoder.kind_ = kArray;
    encoder.delimiter_ = index.types.at(type.element_oid())->delimiter()[0];
    encoder.children_.push_back({"", &BuildEncoder(type.element_oid(), index)});
  } else if (const auto relation = index.relations.find(type.relation_oid());
             relation != index.relations.end()) {
    // The catalog leaves out the columns of built-in relations.
    encoder.kind_ =
        type.origin() == v1::ORIGIN_BUILT_IN ? kServerEncoded : kComposite;
    for (const v1::Column& column : relation->second->columns()) {
      encoder.children_.push_back({ToJsonString(column.name()) + ":",
                                   &BuildEncoder(column.type_oid(), index)});
    }
  } else if (type.casts_to_json()) {
    encoder.kind_ = kServerEncoded;
  }
  if (const auto kind = kBuiltInKinds.find(type.name());
      kind != kBuiltInKinds.end() && type.origin() == v1::ORIGIN_BUILT_IN) {
    encoder.kind_ = kind->second;
  }
  if (!index.prints_iso_dates && type.origin() == v1::ORIGIN_BUILT_IN &&
      (type.name() == "date" || type.name().starts_with("timestamp"))) {
    encoder.kind_ = kServerEncoded;
    encoder.has_local_date_format_ = true;
  }
  for (const ValueEncoder::ChildEncoder& child : encoder.children_) {
    if (!child.encoder->needs_server_encoding()) continue;
    encoder.has_local_date_format_ =
        child.encoder->has_local_date_format_ &&
        (encoder.has_local_date_format_ || !encoder.needs_server_encoding());
    encoder.kind_ = kServerEncoded;
  }
  return encoders_[oid] = std::move(encoder);
}

}  // namespace postern::executor
