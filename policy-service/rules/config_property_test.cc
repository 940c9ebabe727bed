// Seeded property tests across the config loader, role selection and the
// compiled policy.

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/config/config.h"
#include "common/config/loader/loader.h"
#include "common/config/role_selection.h"
#include "common/json/json.h"
#include "gtest/gtest.h"
#include "policy-service/model/catalog_index.h"
#include "policy-service/model/entity.h"
#include "policy-service/rules/compiled_policy.h"

namespace postern::policy {
namespace {

constexpr uint32_t kSeedCount = 300;

// "events_eu" is an inheritance child of "events".
constexpr const char* kTables[] = {"accounts", "orders", "logs", "events",
                                   "events_eu"};
constexpr size_t kParentIndex = 3;
constexpr const char* kColumns[] = {"id",    "tenant",    "note",
                                    "email", "email_old", "ssn"};
constexpr const char* kRoles[] = {"a", "b", "c"};
// A row is identified by the subset of these rules that it satisfies.
constexpr const char* kRowRules[] = {"id gt 5", "tenant eq 1"};

pg::Catalog MakeCatalog() {
  constexpr uint32_t kInt4Oid = 23;
  constexpr uint32_t kTextOid = 25;
  pg::Catalog catalog;
  catalog.add_search_path("public");
  catalog.add_roles()->set_is_login(true);
  for (const auto& [oid, name] :
       {std::pair(kInt4Oid, "int4"), std::pair(kTextOid, "text")}) {
    pg::Type& type = *catalog.add_types();
    type.set_oid(oid);
    type.set_schema("pg_catalog");
    type.set_name(name);
    type.set_origin(pg::ORIGIN_BUILT_IN);
  }
  for (const char* name : kTables) {
    pg::Relation& table = *catalog.add_relations();
    table.set_oid(catalog.relations_size());
    table.set_schema("public");
    table.set_name(name);
    table.set_kind("r");
    table.set_origin(pg::ORIGIN_USER);
    table.add_primary_key("id");
    for (const char* column_name : kColumns) {
      pg::Column& column = *table.add_columns();
      column.set_name(column_name);
      column.set_type_oid(table.columns_size() <= 2 ? kInt4Oid : kTextOid);
    }
  }
  catalog.mutable_relations(kParentIndex)
      ->add_children(catalog.relations_size());
  return catalog;
}

struct Deployment {
  std::map<std::string, OrderedJson> files;
  config::Overrides flags;
};

// Generates configs, and restrictions to add to them.
class ConfigGenerator {
 public:
  explicit ConfigGenerator(uint32_t seed) : random_(seed) {}

  Deployment MakeDeployment() {
    OrderedJson file = {{"data-source", {{"connection-string", "dbname=x"}}}};
    file["runtime"]["mcp"]["mode"] = PickText({"safe", "full_access"});
    for (const char* role : {"a", "b", "c", "authenticated"}) {
      OrderedJson& entry = file["runtime"]["roles"][role] =
          OrderedJson::object();
      if (IsOneIn(4))
        entry["mode"] = PickText({"read_only", "safe", "full_access"});
      if (IsOneIn(5)) entry["approval"] = PickText({"client", "console"});
      if (IsOneIn(6)) entry["priority"] = 1;
    }
    for (const char* table : {"accounts", "events", "events_eu"})
      file["entities"][table] = {{"source", table},
                                 {"permissions", MakePermissions()}};
    for (const char* key : {"first", "second"}) {
      file["autoentities"][key] = {
          {"patterns",
           {{"include", OrderedJson::array({PickText({"%.%", "public.o%"})})},
            {"name", absl::StrCat(key, "_{object}")}}},
          {"permissions", MakePermissions()}};
    }
    return {{{"c.json", file}}};
  }

  void AddRestriction(Deployment& deployment) {
    OrderedJson& file = deployment.files["c.json"];
    OrderedJson& entity =
        PickItem(file[IsOneIn(3) ? "autoentities" : "entities"]);
    OrderedJson& permission = PickItem(entity["permissions"]);
    OrderedJson& role = PickItem(file["runtime"]["roles"]);
    switch (random_() % 12) {
      case 0:
        role.merge_patch(OrderedJson::parse(PickText(
            {R"({"mode": "read_only"})", R"({"approval": "second-person"})",
             R"({"settings": {"app.x": "1"}})"})));
        break;
      case 1:
        deployment.flags = {PickText({"", "read_only", "safe"}),
                            PickText({"", "client", "console"})};
        break;
      case 2:
        file["runtime"]["mcp"]["dml-tools"]
            [PickText({"read-records", "update-record"})] = false;
        break;
      case 3:
        for (OrderedJson& pattern : file["autoentities"])
          pattern["patterns"]["exclude"].push_back("%.orders");
        break;
      case 4: {
        OrderedJson pattern = PickItem(file["autoentities"]);
        pattern["permissions"] = MakePermissions();
        file["autoentities"][PickText({"a", "z"})] = pattern;
        break;
      }
      case 5: {
        const OrderedJson duplicate_permission = {
            {"role", permission["role"]},
            {"actions", OrderedJson::array({MakeAction("read")})}};
        entity["permissions"].push_back(duplicate_permission);
        break;
      }
      case 6:
      case 7:
        permission["actions"].push_back(
            MakeAction(PickItem(permission["actions"])["action"]));
        break;
      case 8:
        permission["actions"] = OrderedJson::array();
        break;
      default:
        AddRule(PickItem(permission["actions"]));
    }
  }

  OrderedJson ShuffleKeys(OrderedJson value) {
    if (!value.is_structured()) return value;
    for (OrderedJson& item : value) item = ShuffleKeys(item);
    if (value.is_array()) return value;
    std::vector<std::string> keys;
    for (const auto& member : value.items()) keys.push_back(member.key());
    std::ranges::shuffle(keys, random_);
    OrderedJson shuffled = OrderedJson::object();
    for (const std::string& key : keys) shuffled[key] = value[key];
    return shuffled;
  }

 private:
  bool IsOneIn(uint32_t count) { return random_() % count == 0; }

  OrderedJson& PickItem(OrderedJson& items) {
    return *std::next(items.begin(),
                      static_cast<ptrdiff_t>(random_() % items.size()));
  }

  std::string PickText(std::initializer_list<const char*> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  // Adds a rule to `action` without replacing an existing rule.
  void AddRule(OrderedJson& action) {
    OrderedJson& fields = action["fields"];
    const uint32_t kind = random_() % 8;
    if (kind < 2) {
      fields["exclude"].push_back(PickText({"note", "email"}));
    } else if (kind == 2 && !fields.contains("include")) {
      fields["include"] =
          OrderedJson::array({"id", PickText({"note", "email"})});
    } else if (kind == 3 && !fields.contains("mask") &&
               (action["action"] == "read" || action["action"] == "*")) {
      fields["mask"]["email"] = PickText({"email", "redact"});
    } else if (kind == 4 && IsOneIn(3)) {
      action["policy"]["request"] = "@claims.level eq 1";
    } else {
      OrderedJson& rule = action["policy"]["database"];
      rule =
          absl::StrCat(rule.is_null() ? "" : rule.get<std::string>() + " and ",
                       kRowRules[random_() % std::size(kRowRules)]);
    }
  }

  OrderedJson MakeAction(const OrderedJson& name) {
    OrderedJson action = {{"action", name}};
    while (IsOneIn(3)) AddRule(action);
    return action;
  }

  OrderedJson MakePermissions() {
    OrderedJson permissions = OrderedJson::array();
    for (const std::string role :
         {"authenticated", "anonymous", "a", "b", "c"}) {
      if (role != "authenticated" && !IsOneIn(3)) continue;
      OrderedJson actions = OrderedJson::array();
      do {
        actions.push_back(MakeAction(PickText({"*", "*", "read", "update"})));
      } while (IsOneIn(4));
      permissions.push_back({{"role", role}, {"actions", actions}});
    }
    return permissions;
  }

  std::mt19937 random_;
};

// One bit for each table, action, column, row and level.
constexpr size_t kRowCount = 1 << std::size(kRowRules);
constexpr size_t kLevelCount = 4;
constexpr size_t kActionCount = 4;
using PermissionBits =
    std::bitset<std::size(kTables) * kActionCount * std::size(kColumns) *
                kRowCount * kLevelCount>;

// Returns the number of access levels granted. A higher level discloses more of
// a column, or needs less approval.
size_t CountLevels(const config::Config& config, const std::string& role,
                   Action action, const Field& field) {
  if (action == Action::kRead) {
    if (!field.mask.has_value())
      return config.FindDatabaseIdentity(role) ? 3 : 4;
    return field.mask == config::Mask::kRedact ? 1 : 2;
  }
  const config::Mode mode = config.GetRoleMode(role);
  if (mode == config::Mode::kReadOnly) return 0;
  if (mode == config::Mode::kFullAccess) return kLevelCount;
  return 3 - static_cast<size_t>(config.GetRoleApproval(role));
}

bool CoversRow(const Access& access, size_t row) {
  const std::string rule = access.row_rule ? access.row_rule->ToString() : "";
  for (size_t i = 0; i < std::size(kRowRules); ++i) {
    if (absl::StrContains(rule, kColumns[i]) && (row >> i & 1) == 0)
      return false;
  }
  return true;
}

PermissionBits ComputePermissionBits(const CompiledPolicy& policy,
                                     const std::string& role) {
  PermissionBits permission_bits;
  for (const Entity& entity : policy.entities()) {
    // For the parent table, count only access to the child's rows: resolving a
    // parent-child conflict re-enables the parent, by design.
    const size_t index = entity.relation->oid() - 1;
    const size_t table = index == kParentIndex ? index + 1 : index;
    for (const auto& [action, access] : entity.GetPermissions(role)) {
      if (index == kParentIndex && action == Action::kCreate) continue;
      const Fields key_fields = {&entity.fields.front()};
      for (const Field* field :
           action == Action::kDelete ? key_fields : access.fields) {
        const size_t cell_index =
            (((table * kActionCount) + static_cast<size_t>(action)) *
             std::size(kColumns)) +
            field->index;
        const size_t level_count =
            CountLevels(policy.config(), role, action, *field);
        for (size_t row = 0; row < kRowCount; ++row) {
          if (!CoversRow(access, row)) continue;
          for (size_t level = 0; level < level_count; ++level)
            permission_bits.set(
                (((cell_index * kRowCount) + row) * kLevelCount) + level);
        }
      }
    }
  }
  return permission_bits;
}

// The permissions of one token.
struct TokenAccess {
  bool operator==(const TokenAccess&) const = default;

  std::vector<std::string> role_by_header;  // "" where the call is refused.
  PermissionBits with_any_header;
  std::optional<PermissionBits> without_header;
};

struct EvaluationResult {
  bool operator==(const EvaluationResult&) const = default;

  std::vector<TokenAccess> tokens;
  std::vector<std::string> entity_names;
  std::string digest;
};

// Returns nullopt if the config fails to load.
std::optional<EvaluationResult> EvaluateDeployment(
    const Deployment& deployment) {
  absl::StatusOr<config::Config> config = config::LoadConfig(
      "c.json", [&](const std::string& path) -> absl::StatusOr<std::string> {
        if (!deployment.files.contains(path)) return absl::NotFoundError(path);
        return deployment.files.at(path).dump();
      });
  if (!config.ok()) return std::nullopt;
  EXPECT_TRUE(config::ApplyOverrides(deployment.flags, *config).ok());
  const CompiledPolicy policy(*config,
                              {{config::kDefaultProvider, MakeCatalog()}});
  EvaluationResult result{.digest = config->digest};
  for (const Entity& entity : policy.entities())
    result.entity_names.push_back(entity.name);
  std::map<std::string, PermissionBits> by_role;
  for (const char* role : {"a", "b", "c", "authenticated", "anonymous"})
    by_role[role] = ComputePermissionBits(policy, role);
  for (size_t subset = 0; subset < size_t{1} << std::size(kRoles); ++subset) {
    config::Memberships memberships;
    for (size_t i = 0; i < std::size(kRoles); ++i) {
      if ((subset >> i & 1) != 0) memberships.roles.emplace_back(kRoles[i]);
    }
    TokenAccess& token = result.tokens.emplace_back();
    for (const std::optional<std::string>& header :
         std::vector<std::optional<std::string>>{
             std::nullopt, "a", "b", "c", "authenticated", "anonymous"}) {
      const auto role = config::ChooseRole(*config, memberships, header);
      token.role_by_header.push_back(role.value_or(""));
      if (!role.ok()) continue;
      EXPECT_TRUE(subset == 0 ||
                  std::ranges::count(memberships.roles, *role) > 0);
      token.with_any_header |= by_role.at(*role);
      if (!header.has_value()) token.without_header = by_role.at(*role);
    }
  }
  return result;
}

bool IsSubset(const PermissionBits& subset, const PermissionBits& superset) {
  return (subset & ~superset).none();
}

TEST(ConfigPropertyTest, NeverWidensAccessAfterRestriction) {
  uint32_t narrowed_count = 0;
  for (uint32_t seed = 0; seed < kSeedCount; ++seed) {
    ConfigGenerator generator(seed);
    const Deployment original = generator.MakeDeployment();
    Deployment restricted = original;
    generator.AddRestriction(restricted);
    SCOPED_TRACE(absl::StrCat("seed ", seed, "\n",
                              original.files.at("c.json").dump(), "\n",
                              restricted.files.at("c.json").dump()));
    const std::optional<EvaluationResult> before = EvaluateDeployment(original);
    ASSERT_TRUE(before.has_value());
    const std::optional<EvaluationResult> after =
        EvaluateDeployment(restricted);
    if (!after.has_value()) continue;
    narrowed_count += before->tokens != after->tokens ? 1 : 0;
    for (size_t i = 0; i < before->tokens.size(); ++i) {
      const TokenAccess& original_access = before->tokens[i];
      const TokenAccess& restricted_access = after->tokens[i];
      ASSERT_TRUE(IsSubset(restricted_access.with_any_header,
                           original_access.with_any_header))
          << i;
      if (original_access.without_header && restricted_access.without_header) {
        ASSERT_TRUE(IsSubset(*restricted_access.without_header,
                             *original_access.without_header))
            << i;
      }
    }
  }
  EXPECT_GT(narrowed_count, kSeedCount / 3);
}

TEST(ConfigPropertyTest, IgnoresJsonKeyOrder) {
  for (uint32_t seed = 0; seed < kSeedCount / 3; ++seed) {
    ConfigGenerator generator(seed);
    Deployment deployment = generator.MakeDeployment();
    generator.AddRestriction(deployment);
    const std::optional<EvaluationResult> expected =
        EvaluateDeployment(deployment);
    OrderedJson& file = deployment.files["c.json"];
    file = generator.ShuffleKeys(file);
    ASSERT_TRUE(EvaluateDeployment(deployment) == expected)
        << "seed " << seed << "\n"
        << file.dump();
  }
}

}  // namespace
}  // namespace postern::policy
