#include "edge/mcp/protocol.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "common/base/suggestions.h"
#include "common/base/version.h"
#include "common/json/json.h"
#include "common/json/json_placeholder.h"
#include "common/json/json_text.h"
#include "edge/call/messages.h"
#include "edge/mcp/json_rpc.h"
#include "edge/mcp/response_writer.h"

namespace postern::edge {
namespace {

constexpr char kVersionKey[] = "io.modelcontextprotocol/protocolVersion";
constexpr char kCapabilitiesKey[] =
    "io.modelcontextprotocol/clientCapabilities";
constexpr char kClientKey[] = "io.modelcontextprotocol/clientInfo";
constexpr char kLatestLegacyVersion[] = "2025-11-25";
constexpr size_t kMaxClientPartBytes = 100;
constexpr int64_t kCacheTtlMs = 60000;

std::optional<std::string> DecodeName(
    const std::optional<std::string>& header) {
  if (!header.has_value()) return std::nullopt;
  absl::string_view encoded = *header;
  if (!absl::ConsumePrefix(&encoded, "=?base64?") ||
      !absl::ConsumeSuffix(&encoded, "?=")) {
    return header;
  }
  std::string decoded;
  if (!absl::Base64Unescape(encoded, &decoded)) return std::nullopt;
  return decoded;
}

// Returns the name of a header that is missing or differs from the body, or
// null if all match.
const char* FindMismatchedHeader(const RequestContext& context,
                                 const Request& request,
                                 absl::string_view version) {
  if (context.version_header != version) return "MCP-Protocol-Version";
  if (context.method_header != request.method) return "Mcp-Method";
  const bool uses_uri = request.method == "resources/read";
  const Json& name = GetMemberOrNull(request.params, uses_uri ? "uri" : "name");
  const bool has_name =
      name.is_string() && (uses_uri || request.method == "tools/call" ||
                           request.method == "prompts/get");
  return has_name && DecodeName(context.name_header) != GetStringOrEmpty(name)
             ? "Mcp-Name"
             : nullptr;
}

void AddServerInfoMeta(JsonObjectWriter& result) {
  result.AddRaw("_meta", JsonObjectWriter()
                             .AddRaw("io.modelcontextprotocol/serverInfo",
                                     BuildServerInfo())
                             .Finish());
}

std::string BuildInputRequiredResult(const CallReply& reply) {
  JsonObjectWriter request;
  AddElicitationMembers(reply.escaped_text, request);
  JsonObjectWriter result;
  result.AddString("resultType", "input_required")
      .AddRaw(
          "inputRequests",
          JsonObjectWriter().AddRaw(kApprovalKey, request.Finish()).Finish())
      .AddString("requestState", reply.approval_state);
  AddServerInfoMeta(result);
  return result.Finish();
}

// Returns a tools/call response with placeholders for the id, the text and, if
// `is_structured`, the structured content.
std::string BuildToolResultTemplate(bool is_structured, bool is_error,
                                    bool is_modern) {
  const std::string content[] = {JsonObjectWriter()
                                     .AddString("type", "text")
                                     .AddRaw("text", kJsonStringPlaceholder)
                                     .Finish()};
  JsonObjectWriter result;
  result.AddRaw("content", ToJsonArray(content));
  if (is_structured) result.AddRaw("structuredContent", kJsonPlaceholder);
  if (is_error) result.AddBool("isError", true);
  if (is_modern) AddModernResultMembers(/*is_cacheable=*/false, result);
  return BuildResultMessage(kJsonPlaceholder, result.Finish());
}

// Like BuildToolResultTemplate(), but builds each template only once.
const std::string& GetToolResultTemplate(bool is_structured, bool is_error,
                                         bool is_modern) {
  using Templates = std::array<std::array<std::array<std::string, 2>, 2>, 2>;
  static const Templates& kTemplates = *[] {
    auto* templates = new Templates;
    for (const bool structured : {false, true}) {
      for (const bool error : {false, true}) {
        for (const bool modern : {false, true})
          (*templates)[structured][error][modern] =
              BuildToolResultTemplate(structured, error, modern);
      }
    }
    return templates;
  }();
  return kTemplates[is_structured][is_error][is_modern];
}

}  // namespace

bool IsModernRequest(const Json& params, const RequestContext& context) {
  return context.version_header == kModernVersion ||
         !GetMemberOrNull(GetMemberOrNull(params, "_meta"), kVersionKey)
              .is_null();
}

std::optional<Reply> CheckModernRequest(const RequestContext& context,
                                        Request& request) {
  const Json& meta = GetMemberOrNull(request.params, "_meta");
  const Json& version = GetMemberOrNull(meta, kVersionKey);
  const Json& capabilities = GetMemberOrNull(meta, kCapabilitiesKey);
  if (!version.is_string() || !capabilities.is_object()) {
    return MakeErrorReply(
        400, request.id, ErrorCode::kInvalidParams,
        absl::StrCat("params._meta needs the string ", kVersionKey,
                     " and the object ", kCapabilitiesKey, "."));
  }
  if (const char* header = context.is_http
                               ? FindMismatchedHeader(context, request,
                                                      GetStringOrEmpty(version))
                               : nullptr) {
    return MakeErrorReply(400, request.id, ErrorCode::kHeaderMismatch,
                          absl::StrCat("The ", header,
                                       " header is missing or differs from the "
                                       "body. Send the same value in both."));
  }
  if (GetStringOrEmpty(version) != kModernVersion) {
    return MakeErrorReply(
        400, request.id, ErrorCode::kUnsupportedVersion,
        absl::StrCat("Unsupported protocol version. Use ", kModernVersion,
                     ", or start an earlier revision with \"initialize\"."),
        JsonObjectWriter()
            .AddRaw("supported", BuildSupportedVersionsJson())
            .AddString("requested", GetStringOrEmpty(version))
            .Finish());
  }
  request.supports_elicitation = SupportsFormElicitation(capabilities);
  request.client = FormatClientInfo(GetMemberOrNull(meta, kClientKey));
  return std::nullopt;
}

bool IsLegacyVersion(absl::string_view version, bool is_http) {
  return version == kLatestLegacyVersion || version == "2025-06-18" ||
         version == kBatchingVersion || (version == "2024-11-05" && !is_http);
}

std::string NegotiateLegacyVersion(absl::string_view requested_version,
                                   bool is_http) {
  return std::string(IsLegacyVersion(requested_version, is_http)
                         ? requested_version
                         : kLatestLegacyVersion);
}

bool SupportsFormElicitation(const Json& capabilities) {
  const Json& elicitation = GetMemberOrNull(capabilities, "elicitation");
  return elicitation.is_object() &&
         (elicitation.empty() || elicitation.contains("form"));
}

std::string FormatClientInfo(const Json& client_info) {
  const absl::string_view version =
      TruncateUtf8(GetStringOrEmpty(GetMemberOrNull(client_info, "version")),
                   kMaxClientPartBytes);
  return absl::StrCat(
      TruncateUtf8(GetStringOrEmpty(GetMemberOrNull(client_info, "name")),
                   kMaxClientPartBytes),
      version.empty() ? "" : "/", version);
}

absl::string_view GetTraceParent(const Json& params,
                                 const RequestContext& context) {
  const absl::string_view trace_parent = GetStringOrEmpty(
      GetMemberOrNull(GetMemberOrNull(params, "_meta"), "traceparent"));
  return trace_parent.empty() ? context.traceparent_header : trace_parent;
}

std::string ExtractTraceId(absl::string_view trace_parent) {
  constexpr size_t kTraceIdOffset = 3;
  constexpr size_t kTraceIdLength = 32;
  if (trace_parent.size() < kTraceIdOffset + kTraceIdLength) return "";
  const absl::string_view id =
      trace_parent.substr(kTraceIdOffset, kTraceIdLength);
  return std::string(std::ranges::all_of(id, absl::ascii_isxdigit) ? id : "");
}

std::string SanitizeTraceParent(absl::string_view trace_parent) {
  // Each x is a hexadecimal digit.
  constexpr absl::string_view kFormat =
      "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  const absl::string_view fields = trace_parent.substr(0, kFormat.size());
  const bool is_valid =
      std::ranges::equal(fields, kFormat, [](char actual, char expected) {
        return expected == 'x' ? absl::ascii_isxdigit(actual)
                               : actual == expected;
      });
  return std::string(is_valid ? fields : "");
}

void AddElicitationMembers(absl::string_view escaped_prompt,
                           JsonObjectWriter& request) {
  static const auto& kSchema = *new std::string(
      DumpJson(OrderedJson{{"type", "object"},
                           {"properties",
                            {{"approve",
                              {{"type", "boolean"},
                               {"title", "Approve"},
                               {"description", "Run it, once."}}}}},
                           {"required", OrderedJson::array({"approve"})}}));
  const std::string params = JsonObjectWriter()
                                 .AddRaw("message", kJsonStringPlaceholder)
                                 .AddRaw("requestedSchema", kSchema)
                                 .Finish();
  request.AddString("method", "elicitation/create")
      .AddRaw("params", SubstitutePlaceholders(params, {escaped_prompt}));
}

ApprovalResponse ParseApprovalResponse(const Json& elicitation_result) {
  const absl::string_view action =
      GetStringOrEmpty(GetMemberOrNull(elicitation_result, "action"));
  if (action == "cancel") return ApprovalResponse::kCancelled;
  const Json& approve = GetMemberOrNull(
      GetMemberOrNull(elicitation_result, "content"), "approve");
  return action == "accept" && approve.is_boolean() && approve.get<bool>()
             ? ApprovalResponse::kApproved
             : ApprovalResponse::kDeclined;
}

std::string BuildServerInfo(absl::string_view description) {
  return JsonObjectWriter()
      .AddString("name", kProductName)
      .AddString("version", kVersion)
      .AddOptionalString("description", description)
      .Finish();
}

std::string BuildSupportedVersionsJson() {
  return ToJsonStringArray(std::array<absl::string_view, 1>{kModernVersion});
}

void AddModernResultMembers(bool is_cacheable, JsonObjectWriter& result) {
  if (is_cacheable)
    result.AddNumber("ttlMs", kCacheTtlMs).AddString("cacheScope", "private");
  result.AddString("resultType", "complete");
  AddServerInfoMeta(result);
}

Reply MakeToolCallReply(absl::string_view id, bool is_modern,
                        const CallReply& reply) {
  using enum CallReply::Kind;
  if (reply.kind == kUnknownTool) {
    return {.message = BuildErrorMessage(id, ErrorCode::kInvalidParams,
                                         reply.escaped_text)};
  }
  if (reply.kind == kElicitationUnsupported && is_modern) {
    const OrderedJson data = {
        {"requiredCapabilities", {{"elicitation", OrderedJson::object()}}}};
    return {400, BuildErrorMessage(id, ErrorCode::kMissingCapability,
                                   reply.escaped_text, DumpJson(data))};
  }
  if (reply.kind == kApprovalPrompt)
    return {.message = BuildResultMessage(id, BuildInputRequiredResult(reply))};
  return {.message = SubstitutePlaceholders(
              GetToolResultTemplate(!reply.structured_json.empty(),
                                    reply.kind != kSuccess, is_modern),
              {id, reply.escaped_text, reply.structured_json})};
}

}  // namespace postern::edge
