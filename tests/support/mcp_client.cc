#include "tests/support/mcp_client.h"

#include <curl/curl.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <ostream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "common/json/json.h"

namespace postern::test {

Json HttpReply::json() const { return Json::parse(body); }

HttpReply SendHttpRequest(const std::string& method, const std::string& url,
                          const std::string& body, const Headers& headers,
                          absl::Duration timeout) {
  const std::shared_ptr<CURL> curl_handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = curl_handle.get();
  curl_slist* header_list = nullptr;
  for (const auto& [name, value] : headers) {
    header_list =
        curl_slist_append(header_list, (name + ": ").append(value).c_str());
  }
  HttpReply reply;
  const curl_write_callback write_callback = [](char* data, size_t, size_t size,
                                                void* out) {
    static_cast<std::string*>(out)->append(data, size);
    return size;
  };
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, header_list);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                   absl::ToInt64Milliseconds(timeout));
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, write_callback);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  if (method == "POST")
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_perform(curl);
  curl_slist_free_all(header_list);
  int64_t status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) !=
         nullptr) {
    reply.headers[absl::AsciiStrToLower(header->name)] = header->value;
  }
  return reply;
}

bool ToolReply::ok() const {
  const Json& result = GetMemberOrNull(message, "result");
  return result.contains("content") && !result.contains("isError");
}

bool ToolReply::is_approval_prompt() const {
  return GetMemberOrNull(message, "result").contains("inputRequests");
}

std::string ToolReply::text() const {
  if (message.contains("error"))
    return message.at("/error/message"_json_pointer);
  return message.at(Json::json_pointer(
      is_approval_prompt() ? "/result/inputRequests/approval/params/message"
                           : "/result/content/0/text"));
}

Json ToolReply::data() const {
  const Json& structured_content =
      GetMemberOrNull(GetMemberOrNull(message, "result"), "structuredContent");
  if (!structured_content.is_null()) return structured_content;
  return Json::accept(text()) ? Json::parse(text()) : Json(text());
}

Json ToolReply::rows() const {
  if (!ok()) return text();
  const Json result_data = data();
  if (result_data.contains("rows")) return result_data["rows"];
  const Json& result =
      result_data.at(result_data.contains("value") ? "value" : "result");
  return result.contains("value") ? result["value"] : result;
}

std::string ToolReply::error_type() const {
  return ok() ? "none" : data().value("/error/type"_json_pointer, text());
}

Json ToolReply::value() const { return ok() ? rows().at(0).front() : rows(); }

std::ostream& operator<<(std::ostream& out, const ToolReply& reply) {
  return out << reply.message.dump().substr(0, 2000);
}

Json MakeModernRequest(const std::string& method, Json params) {
  params["_meta"] = Json::parse(R"({
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    "io.modelcontextprotocol/clientInfo": {"name": "tests", "version": "1"}})");
  return {
      {"jsonrpc", "2.0"}, {"id", 1}, {"method", method}, {"params", params}};
}

HttpReply McpClient::Post(const Json& request, const Headers& overrides,
                          absl::Duration timeout) const {
  Headers headers = overrides;
  headers.insert(
      {{"Content-Type", "application/json"},
       {"Authorization", token.empty() ? "" : "Bearer " + token},
       {"MCP-Protocol-Version", "2026-07-28"},
       {"Mcp-Method",
        std::string(GetStringOrEmpty(GetMemberOrNull(request, "method")))},
       {"Mcp-Name", std::string(GetStringOrEmpty(GetMemberOrNull(
                        GetMemberOrNull(request, "params"),
                        GetMemberOrNull(request, "method") == "resources/read"
                            ? "uri"
                            : "name")))}});
  return SendHttpRequest("POST", url, DumpJson(request), headers, timeout);
}

ToolReply McpClient::Call(const std::string& tool,
                          const Json& arguments) const {
  return {Post(MakeModernRequest("tools/call",
                                 {{"name", tool}, {"arguments", arguments}}))
              .json()};
}

ToolReply McpClient::CallToolWithRawJson(const std::string& tool,
                                         const std::string& arguments) const {
  return Call(tool, ParseJson(arguments).value());
}

ToolReply McpClient::Select(const std::string& sql) const {
  return Call("run_select_query", {{"sql", sql}});
}

ToolReply McpClient::Mutate(const std::string& sql) const {
  return Call("run_mutation_query", {{"sql", sql}});
}

ToolReply McpClient::RespondToSqlApproval(const std::string& sql,
                                          const ToolReply& approval_prompt,
                                          const std::string& action,
                                          const Json& approve) const {
  return RespondToApproval("run_mutation_query", {{"sql", sql}},
                           approval_prompt, action, approve);
}

ToolReply McpClient::RespondToApproval(const std::string& tool,
                                       const Json& arguments,
                                       const ToolReply& approval_prompt,
                                       const std::string& action,
                                       const Json& approve) const {
  Json params = {{"name", tool}, {"arguments", arguments}};
  params["requestState"] =
      approval_prompt.message.at("result").at("requestState");
  params["inputResponses"]["approval"]["action"] = action;
  params["inputResponses"]["approval"]["content"]["approve"] = approve;
  return {Post(MakeModernRequest("tools/call", params)).json()};
}

}  // namespace postern::test
