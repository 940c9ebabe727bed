#ifndef POSTERN_EDGE_MCP_BATCH_RESPONSE_WRITER_H_
#define POSTERN_EDGE_MCP_BATCH_RESPONSE_WRITER_H_

#include <cstddef>
#include <memory>

#include "edge/mcp/response_writer.h"

namespace postern::edge {

// Returns a writer shared by the `message_count` messages of a JSON-RPC batch.
// After that many Finish() calls, it finishes `parent_writer` with the array of
// replies.
std::shared_ptr<ResponseWriter> MakeBatchResponseWriter(
    std::shared_ptr<ResponseWriter> parent_writer, size_t message_count);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_MCP_BATCH_RESPONSE_WRITER_H_
