// The names of DAT's constants, for dat_strerror and the trace.
#pragma once

#include <dat2/udat.h>

#include <string>

namespace dapple::registry {

/// dat_strerror. Programs print both strings even if it fails, so it always sets them.
DAT_RETURN result_names(DAT_RETURN result, const char** type, const char** subtype);

/// A result's type and, in brackets, its subtype.
std::string describe_result(DAT_RETURN result);

/// Null for an unknown event.
const char* event_name(DAT_EVENT_NUMBER event);

} // namespace dapple::registry
