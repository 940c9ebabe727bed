#include "policy-service/tools/typed/record_values.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/config/config.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/field.h"
#include "policy-service/model/masked_text.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/model/write_protection.h"
#include "policy-service/planning/tool_call.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {
namespace {

absl::StatusOr<FieldValue> ParseFieldValue(
    const Field& field, const Json& value, const Entity& entity,
    absl::string_view invalid_value_error_type) {
  if (value.is_null()) return FieldValue{&field};
  absl::StatusOr<std::string> text =
      ToSqlText(value, field.column->type_oid(), *entity.catalog);
  if (!text.ok())
    return MakeInvalidValueError(invalid_value_error_type, field.name,
                                 text.status());
  return FieldValue{&field, *std::move(text)};
}

// Checks NOT NULL and the maximum length. Accepts null if a BEFORE trigger may
// still replace it.
absl::Status CheckColumnLimits(const FieldValue& value, const Entity& entity) {
  const pg::Column& column = *value.field->column;
  if (!value.text.has_value()) {
    return column.not_null() && !entity.relation->has_before_trigger()
               ? absl::InvalidArgumentError(
                     "expected a value, as it cannot be null")
               : absl::OkStatus();
  }
  if (column.max_length() == 0) return absl::OkStatus();
  const auto length =
      std::ranges::count_if(absl::StripTrailingAsciiWhitespace(*value.text),
                            [](char c) { return (c & 0xC0) != 0x80; });
  if (std::cmp_less_equal(length, column.max_length())) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("expected at most ", column.max_length(), " characters"));
}

absl::Status CheckSettable(const Field& field, const Target& target,
                           const ToolCall& call) {
  const WriteProtection protection = GetWriteProtection(
      target.entity, field, target.role, target.action, call.config());
  if (protection == WriteProtection::kNone) return absl::OkStatus();
  return MakeRefusal(
      "ValidationFailed",
      DescribeWriteProtection(protection, field.name, target.action));
}

absl::Status CheckNotMaskedText(const Field& field, const Json& value,
                                const Target& target) {
  const std::optional<config::Mask> mask =
      GetMask(target.entity, field, target.role);
  if (!mask.has_value() || !value.is_string() ||
      !IsMaskedText(*mask, ToText(value)))
    return absl::OkStatus();
  return MakeRefusal("ValidationFailed", DescribeMaskedTextWrite(field.name));
}

}  // namespace

absl::StatusOr<RecordValues> ParseRecordValues(
    const ToolCall& call, const Target& target, absl::string_view argument,
    absl::string_view invalid_value_error_type) {
  RecordValues record;
  const bool is_strict = call.config().strict_bodies;
  for (const auto& [name, json_value] : call.GetArgument(argument).items()) {
    // Under a field rule, ignoring an unknown field would distinguish it from a
    // hidden field.
    const Field* accessible_field = FindField(target.access.fields, name);
    if (!is_strict &&
        (accessible_field == nullptr
             ? !target.access.has_field_rule
             : !CheckSettable(*accessible_field, target, call).ok())) {
      record.ignored_fields.push_back(name);
      continue;
    }
    ASSIGN_OR_RETURN(const Field* field,
                     target.FindField(name, argument, "ValidationFailed"));
    RETURN_IF_ERROR(CheckSettable(*field, target, call));
    RETURN_IF_ERROR(CheckNotMaskedText(*field, json_value, target));
    // A masked field has the mask's type, but the value needs the column's
    // type.
    field = &target.entity.fields[field->index];
    ASSIGN_OR_RETURN(FieldValue value,
                     ParseFieldValue(*field, json_value, target.entity,
                                     invalid_value_error_type));
    if (const absl::Status status = CheckColumnLimits(value, target.entity);
        !status.ok()) {
      const bool is_value_missing =
          json_value.is_null() && target.action == Action::kCreate;
      return MakeInvalidValueError(
          is_value_missing ? "ValidationFailed" : invalid_value_error_type,
          name, status);
    }
    record.values.push_back(std::move(value));
  }
  return record;
}

absl::StatusOr<std::vector<FieldValue>> ParseKeyValues(
    const ToolCall& call, const Target& target,
    absl::string_view invalid_value_error_type) {
  const Entity& entity = target.entity;
  if (entity.key.empty()) {
    return MakeRefusal(
        "InvalidEntity",
        absl::StrCat(Quote(entity.name),
                     " has no key to name a record by. An operator "
                     "can give it key-fields in the config."));
  }
  const Json& keys = call.GetArgument("keys");
  const auto make_key_error = [&](absl::string_view type) {
    const auto append_name = [](std::string* out, const Field* field) {
      *out += Quote(field->name);
    };
    return MakeRefusal(
        type,
        absl::StrCat(
            "\"keys\" must have a value, not null, for exactly the key of ",
            Quote(entity.name), ": ",
            absl::StrJoin(entity.key, ", ", append_name), "."));
  };
  if (keys.empty()) return make_key_error("InvalidArguments");
  std::vector<FieldValue> values;
  for (const Field* field : entity.key) {
    if (keys.size() != entity.key.size() || !keys.contains(field->name))
      return make_key_error("UnexpectedError");
    if (keys[field->name].is_null()) return make_key_error("InvalidArguments");
    RETURN_IF_ERROR(CheckNotMaskedText(*field, keys[field->name], target));
    ASSIGN_OR_RETURN(values.emplace_back(),
                     ParseFieldValue(*field, keys[field->name], entity,
                                     invalid_value_error_type));
  }
  return values;
}

}  // namespace postern::policy
