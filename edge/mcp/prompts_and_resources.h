#ifndef POSTERN_EDGE_MCP_PROMPTS_AND_RESOURCES_H_
#define POSTERN_EDGE_MCP_PROMPTS_AND_RESOURCES_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "common/config/config.h"
#include "edge/mcp/protocol.h"
#include "edge/mcp/response_writer.h"

namespace postern::edge {

// The server's instructions for agents, also exposed as an MCP resource and in
// MCP prompts.

// Returns the operator's description, the time zone, and the SQL guide if any
// SQL tool is enabled. `time_zone` is empty if the data sources do not share a
// time zone.
std::string BuildInstructions(const config::Config& config,
                              absl::string_view time_zone);

// Handles a resources/* or prompts/* request. Returns nullopt for other
// methods.
std::optional<Reply> HandlePromptOrResourceRequest(
    const Request& request, const std::string& instructions);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_MCP_PROMPTS_AND_RESOURCES_H_
