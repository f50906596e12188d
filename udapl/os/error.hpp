// Failures travel as exceptions from where they are found to the C boundary.
#pragma once

#include <dat2/udat.h>

#include <cerrno>
#include <exception>

namespace dapple {

constexpr DAT_RETURN error_code(DAT_RETURN_TYPE type, DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
    return DAT_CLASS_ERROR | static_cast<DAT_RETURN>(type) | static_cast<DAT_RETURN>(subtype);
}

/// A refusal or a failed system call. Making one allocates nothing beyond the exception itself.
class Error : public std::exception {
public:
    explicit Error(DAT_RETURN code, int system_error = 0) noexcept
        : code_(code), system_error_(system_error) {}

    DAT_RETURN code() const noexcept { return code_; }
    /// The `errno` behind the failure, or 0.
    int system_error() const noexcept { return system_error_; }
    const char* what() const noexcept override;

private:
    DAT_RETURN code_;
    int system_error_;
};

[[noreturn, gnu::cold, gnu::noinline]] void fail(DAT_RETURN_TYPE type,
                                                 DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE);

inline void require(bool condition, DAT_RETURN_TYPE type,
                    DAT_RETURN_SUBTYPE subtype = DAT_NO_SUBTYPE) {
    if (!condition) fail(type, subtype);
}

/// Refuses the argument at `position` of a DAT call, counting from 1.
inline void require_argument(bool valid, int position) {
    require(valid, DAT_INVALID_PARAMETER,
            static_cast<DAT_RETURN_SUBTYPE>(DAT_INVALID_ARG1 + position - 1));
}

/// The code for the exception that is being handled. Call it only inside a `catch`.
DAT_RETURN current_failure() noexcept;

namespace os {

/// Throws the DAT error for a failed system call, and logs the call at `info`. A shortage of
/// descriptors also gets a warning.
[[noreturn, gnu::cold]] void fail(const char* call, int error = errno);

/// Passes on a system call's result, or throws if it is negative.
template <class Result>
Result check(Result result, const char* call) {
    if (result < 0) fail(call);
    return result;
}

const char* describe(int error) noexcept;

} // namespace os
} // namespace dapple
