#pragma once

#include <dat2/udat.h>
#include <cstdarg>

namespace dapple {

/// The provider's end of dat_extension_op, for the iWARP and the IB extension alike.
DAT_RETURN extension_op(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments);

} // namespace dapple
