#include "policy-service/tools/typed/overloads.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/base/status_macros.h"
#include "common/base/suggestions.h"
#include "common/json/json.h"
#include "common/results/failure.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/model/sql_values.h"
#include "policy-service/tools/typed/typed_call.h"

namespace postern::policy {
namespace {

constexpr size_t kMaxToolParameterNameBytes = 64;

absl::Status CheckArgumentNames(const Entity& routine, const Overload& overload,
                                const Json& arguments) {
  std::vector<absl::string_view> names;
  std::set<std::string> accepted_names;
  for (size_t i = 0; i < overload.parameters.size(); ++i) {
    const RoutineParameter& parameter = overload.parameters[i];
    if (parameter.is_output) continue;
    names.emplace_back(parameter.name);
    accepted_names.insert({parameter.name, GetToolParameterName(parameter, i)});
  }
  for (const auto& [name, value] : arguments.items()) {
    if (accepted_names.contains(name)) continue;
    return MakeInvalidArgumentsError(absl::StrCat(
        Quote(routine.name), " has no parameter ", Quote(name), ".",
        names.empty() ? " It takes none."
                      : FormatSuggestionOrList(name, names)));
  }
  for (size_t i = 0; i < overload.parameters.size(); ++i) {
    const RoutineParameter& parameter = overload.parameters[i];
    if (!parameter.is_required() ||
        FindArgumentValue(arguments, overload, i) != nullptr)
      continue;
    return MakeInvalidArgumentsError(absl::StrCat(
        Quote(routine.name), " needs the parameter ", Quote(parameter.name),
        ", of type ", GetExposedTypeName(parameter.type_oid, *routine.catalog),
        "."));
  }
  return absl::OkStatus();
}

// Returns the cost of converting `value` to `type_oid`. A lower cost is a
// closer match.
int ComputeConversionCost(const Json& value, uint32_t type_oid,
                          const CatalogIndex& catalog) {
  // The exposed types that match the JSON type of `value`, in order of
  // preference.
  using TypeNames = std::vector<absl::string_view>;
  constexpr int kMismatchCost = 100;
  if (value.is_null()) return 0;
  if (!ToSqlText(value, type_oid, catalog).ok())
    return kMismatchCost * kMismatchCost;
  const pg::Type& type = catalog.GetBaseType(type_oid);
  if (value.is_array() && type.element_oid() != 0) {
    return value.empty() ? 0
                         : ComputeConversionCost(value.front(),
                                                 type.element_oid(), catalog);
  }
  TypeNames preferred_types = {"object", "json"};
  if (value.is_boolean()) preferred_types = {"boolean"};
  if (value.is_string()) preferred_types = {"string"};
  if (IsNumber(value)) preferred_types = {"decimal", "double", "float"};
  if (value.is_number_integer()) {
    const bool fits_int32 =
        std::abs(value.get<double>()) <= std::numeric_limits<int32_t>::max();
    preferred_types.insert(preferred_types.begin(),
                           {fits_int32 ? "int" : "", "long"});
  }
  const auto it =
      std::ranges::find(preferred_types, GetExposedTypeName(type_oid, catalog));
  if (it == preferred_types.end()) return kMismatchCost;
  const bool is_default_type =
      type.name() == "int4" || type.name() == "text" || type.name() == "jsonb";
  return static_cast<int>(2 * (it - preferred_types.begin())) +
         (is_default_type ? 0 : 1);
}

std::string FormatSignatures(const Entity& routine) {
  return absl::StrJoin(
      routine.overloads, ", ", [&](std::string* out, const Overload& overload) {
        std::vector<std::string> inputs;
        for (const RoutineParameter& parameter : overload.parameters) {
          if (parameter.is_output) continue;
          inputs.push_back(absl::StrCat(
              parameter.name, parameter.is_required() ? ": " : "?: ",
              GetExposedTypeName(parameter.type_oid, *routine.catalog)));
        }
        absl::StrAppend(out, "(", absl::StrJoin(inputs, ", "), ")");
      });
}

}  // namespace

std::string GetToolParameterName(const RoutineParameter& parameter,
                                 size_t index) {
  const bool is_valid_name =
      parameter.name.size() <= kMaxToolParameterNameBytes &&
      std::ranges::all_of(parameter.name, [](char c) {
        return absl::ascii_isalnum(c) || c == '_';
      });
  return is_valid_name ? parameter.name : absl::StrCat("arg", index + 1);
}

const Json* FindArgumentValue(const Json& arguments, const Overload& overload,
                              size_t index) {
  const RoutineParameter& parameter = overload.parameters[index];
  auto it = arguments.find(parameter.name);
  if (it == arguments.end())
    it = arguments.find(GetToolParameterName(parameter, index));
  return it == arguments.end() || parameter.is_output ? nullptr : &*it;
}

absl::StatusOr<const Overload*> ChooseOverload(const Entity& routine,
                                               const Json& arguments) {
  if (routine.overloads.size() == 1) {
    RETURN_IF_ERROR(
        CheckArgumentNames(routine, routine.overloads.front(), arguments));
    return &routine.overloads.front();
  }
  std::multimap<int, const Overload*> overloads_by_cost;
  for (const Overload& overload : routine.overloads) {
    if (!CheckArgumentNames(routine, overload, arguments).ok()) continue;
    int cost = 0;
    for (size_t i = 0; i < overload.parameters.size(); ++i) {
      if (const Json* value = FindArgumentValue(arguments, overload, i)) {
        cost += ComputeConversionCost(*value, overload.parameters[i].type_oid,
                                      *routine.catalog);
      }
    }
    overloads_by_cost.emplace(cost, &overload);
  }
  if (!overloads_by_cost.empty() &&
      overloads_by_cost.count(overloads_by_cost.begin()->first) == 1) {
    return overloads_by_cost.begin()->second;
  }
  return MakeInvalidArgumentsError(absl::StrCat(
      "The parameters fit ", overloads_by_cost.empty() ? "no" : "more than one",
      " overload of ", Quote(routine.name),
      ". Give the names and types of one of: ", FormatSignatures(routine),
      "."));
}

}  // namespace postern::policy
