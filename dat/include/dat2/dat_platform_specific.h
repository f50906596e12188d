/* DAT's scalar types on Linux, and the few places where C and C++ need different words. */
#ifndef _DAT_PLATFORM_SPECIFIC_H_
#define _DAT_PLATFORM_SPECIFIC_H_

#include <dat2/udat_config.h>

#include <stddef.h>
#include <stdint.h>
#include <stdio.h> /* Existing programs count on getting it from here. */
#include <sys/socket.h>
#include <sys/types.h>

#ifdef __cplusplus
#define DAT_BEGIN_DECLS extern "C" {
#define DAT_END_DECLS }
#else
#define DAT_BEGIN_DECLS
#define DAT_END_DECLS
#endif

/* Marks an enumeration that may hold any 32-bit value, as every one does in C: flags are OR-ed
 * together, extensions add numbers, and a provider has to look at a bad value to refuse it. */
#if defined(__cplusplus) && __cplusplus >= 201103L
#define DAT_OPEN_ENUM : unsigned int
#else
#define DAT_OPEN_ENUM
#endif

/* Lets C++ combine flags without a cast, as C does. A program's own operators take
 * precedence, which is why | is a template. C++98 goes without: there a call is no constant
 * expression. */
#if defined(__cplusplus) && __cplusplus >= 201103L
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DAT_FLAGS_OR(Result, Left, Right)                                                       \
    extern "C++" template <class = void>                                                        \
    constexpr Result operator|(Left left, Right right) {                                        \
        return static_cast<Result>(static_cast<unsigned>(left) | static_cast<unsigned>(right)); \
    }
#define DAT_FLAGS(Flags)                                                 \
    DAT_FLAGS_OR(Flags, Flags, Flags)                                    \
    extern "C++" inline Flags& operator|=(Flags& flags, unsigned more) { \
        return flags = static_cast<Flags>(flags | more);                 \
    }                                                                    \
    extern "C++" inline Flags& operator&=(Flags& flags, unsigned kept) { \
        return flags = static_cast<Flags>(flags & kept);                 \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#else
#define DAT_FLAGS_OR(Result, Left, Right)
#define DAT_FLAGS(Flags)
#endif

/* Annotations that programs and providers use in their own declarations. */
#ifndef IN
#define IN
#endif
#ifndef OUT
#define OUT
#endif
#ifndef INOUT
#define INOUT
#endif

/* A buffer alignment, in bytes, that suits every provider. */
#ifndef DAT_OPTIMAL_ALIGNMENT
#define DAT_OPTIMAL_ALIGNMENT 256
#endif

typedef uint32_t DAT_UINT32;
typedef uint64_t DAT_UINT64;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wlong-long" /* C++98 does not heed __extension__ here */
__extension__ typedef unsigned long long DAT_UVERYLONG;
#pragma GCC diagnostic pop
typedef void* DAT_PVOID;
typedef int DAT_COUNT;
typedef DAT_UINT64 DAT_PADDR;

typedef struct sockaddr DAT_SOCK_ADDR;
typedef struct sockaddr_in6 DAT_SOCK_ADDR6;
#define DAT_AF_INET AF_INET
#define DAT_AF_INET6 AF_INET6

#if DAT_VERSION_MAJOR >= 2
#define DAT_API
#define DAT_EXPORT extern
#define DAT_IA_HANDLE_TO_UL(handle) ((unsigned long)(handle))
#define DAT_UL_TO_IA_HANDLE(number) ((DAT_IA_HANDLE)(number))

typedef int DAT_FD;

/** The three arguments of socket(2). */
typedef struct dat_comm {
    int domain;
    int type;
    int protocol;
} DAT_COMM;
#endif

#endif
