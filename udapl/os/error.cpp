#include "udapl/os/error.hpp"

#include "udapl/os/descriptor_limit.hpp"
#include "udapl/os/log.hpp"

#include <array>
#include <cstring>
#include <new>

namespace dapple {
namespace {

DAT_RETURN code_for(int error) {
    switch (error) {
    case ENOMEM:
    case ENOBUFS: return error_code(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case ENOSPC: return error_code(DAT_INSUFFICIENT_RESOURCES);
    case EADDRINUSE: return error_code(DAT_CONN_QUAL_IN_USE);
    case EADDRNOTAVAIL:
    case ENODEV: return error_code(DAT_INVALID_ADDRESS);
    case EAFNOSUPPORT: return error_code(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
    case EHOSTUNREACH:
    case ENETUNREACH: return error_code(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNREACHABLE);
    case EACCES:
    case EPERM: return error_code(DAT_PRIVILEGES_VIOLATION);
    case EBADF:
    case EFAULT:
    case EINVAL:
    case ENOTCONN:
    case ENOTSOCK: return error_code(DAT_INVALID_PARAMETER);
    case EBUSY: return error_code(DAT_INVALID_STATE);
    case ENOSYS:
    case EOPNOTSUPP: return error_code(DAT_MODEL_NOT_SUPPORTED);
    default: return error_code(DAT_INTERNAL_ERROR);
    }
}

} // namespace

const char* Error::what() const noexcept {
    return system_error_ != 0 ? os::describe(system_error_) : "a DAT rule was broken";
}

void fail(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype) {
    throw Error(error_code(type, subtype));
}

DAT_RETURN current_failure() noexcept {
    try {
        throw;
    } catch (const Error& error) {
        return error.code();
    } catch (const std::bad_alloc&) {
        return code_for(ENOMEM);
    } catch (const std::exception& error) {
        log::error("unexpected failure: {}", error.what());
        return error_code(DAT_INTERNAL_ERROR);
    }
}

void os::fail(const char* call, int error) {
    log::info("{}: {}", call, describe(error));
    explain_descriptor_shortage(call, error);
    throw Error(code_for(error), error);
}

const char* os::describe(int error) noexcept {
    std::array<char, 64> unknown{}; // glibc uses it only for a number that has no constant text
    const char* text = strerror_r(error, unknown.data(), unknown.size());
    return text == unknown.data() ? "unknown error" : text;
}

} // namespace dapple
