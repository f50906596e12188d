/* Runs a command under a seccomp filter that refuses what an older Linux does not have.
 *
 * usage: old-kernel 3.10|4.18 COMMAND...
 *
 * It imitates the kernels as they were released, without any distribution's backports. A flag that
 * they would silently ignore is refused. It needs no privilege, and every descendant inherits it.
 *
 * A filter sees only a call's number and registers. It cannot shorten a structure such as
 * tcp_info, hide a flag that is passed in memory or a file in /proc, or change what uname says.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Calls are numbered in the order of their arrival. */
#if defined(__x86_64__)
enum { last_call_of_3_10 = 313, last_call_of_4_18 = 334 };
static const uint32_t architecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
enum { last_call_of_3_10 = 273, last_call_of_4_18 = 293 };
static const uint32_t architecture = AUDIT_ARCH_AARCH64;
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
enum { last_call_of_3_10 = 354, last_call_of_4_18 = 388 };
static const uint32_t architecture = AUDIT_ARCH_PPC64LE;
#else
enum { last_call_of_3_10, last_call_of_4_18 };
static const uint32_t architecture = 0;
#endif

/* Holds if low <= (argument & mask) <= high. All zeros always holds. */
struct Condition {
    uint32_t argument, mask, low, high;
};

struct Rule {
    int since; /* 514 is Linux 5.14; for a range, when the first of it arrived */
    uint32_t call;
    uint32_t error;
    struct Condition conditions[2];
};

/* clang-format off */
#define BETWEEN(argument, low, high) {argument, UINT32_MAX, low, high}
#define IS(argument, value) BETWEEN(argument, value, value)
#define FROM(argument, low) BETWEEN(argument, low, UINT32_MAX)
#define ANY_OF(argument, bits) {argument, bits, 1, UINT32_MAX}
#define OPTIONS(since, level, low, high) \
    {since, __NR_setsockopt, ENOPROTOOPT, {IS(1, level), BETWEEN(2, low, high)}}, \
    {since, __NR_getsockopt, ENOPROTOOPT, {IS(1, level), BETWEEN(2, low, high)}}

static const struct Rule rules[] = {
    {405, __NR_madvise, EINVAL, {IS(2, 8)}},                  /* MADV_FREE */
    {414, __NR_madvise, EINVAL, {FROM(2, 18)}},               /* MADV_WIPEONFORK */
    {504, __NR_madvise, EINVAL, {FROM(2, 20)}},               /* MADV_COLD, MADV_POPULATE_* */
    {415, __NR_mmap, EINVAL, {{3, 3, 3, 3}}},                 /* MAP_SHARED_VALIDATE */
    {417, __NR_mmap, EINVAL, {ANY_OF(3, 0x100000)}},          /* MAP_FIXED_NOREPLACE */
    {611, __NR_mmap, EINVAL, {ANY_OF(3, 8)}},                 /* MAP_DROPPABLE */
    {507, __NR_mremap, EINVAL, {FROM(3, 4)}},                 /* MREMAP_DONTUNMAP */
    {404, __NR_mlockall, EINVAL, {FROM(0, 4)}},               /* MCL_ONFAULT */
    {603, __NR_memfd_create, EINVAL, {ANY_OF(1, 0x18)}},      /* MFD_NOEXEC_SEAL, MFD_EXEC */
    {510, __NR_membarrier, EINVAL, {FROM(0, 128)}},           /* the commands for rseq */

#ifdef __NR_open
    {311, __NR_open, EISDIR, {ANY_OF(1, 020000000)}},         /* O_TMPFILE */
#endif
    {311, __NR_openat, EISDIR, {ANY_OF(2, 020000000)}},
    {315, __NR_fallocate, EOPNOTSUPP, {FROM(1, 8)}},          /* FALLOC_FL_COLLAPSE_RANGE */
    {315, __NR_fcntl, EINVAL, {BETWEEN(1, 36, 38)}},          /* F_OFD_* */
    {317, __NR_fcntl, EINVAL, {FROM(1, 1033)}},               /* F_ADD_SEALS */
    {501, __NR_fcntl, EINVAL, {IS(1, 1033), FROM(2, 0x10)}},  /* F_SEAL_FUTURE_WRITE */
    {610, __NR_fcntl, EINVAL, {BETWEEN(1, 1027, 1028)}},      /* F_DUPFD_QUERY */
    {409, __NR_ioctl, ENOTTY, {IS(1, 0x894c)}},               /* SIOCGSKNS */
    {607, __NR_ioctl, ENOTTY, {{1, 0xffff, 0x6610, 0x6611}}}, /* PAGEMAP_SCAN, PROCMAP_QUERY */
    {609, __NR_ioctl, ENOTTY, {{1, 0xffff, 0x8a01, 0x8a02}}}, /* EPIOC[SG]PARAMS */
    {506, __NR_getrandom, EINVAL, {FROM(2, 4)}},              /* GRND_INSECURE */

    {514, __NR_futex, ENOSYS, {{1, 0x7f, 13, 0x7f}}},         /* FUTEX_LOCK_PI2 */
    {315, __NR_prctl, EINVAL, {BETWEEN(0, 41, 0xffff)}},      /* PR_SET_THP_DISABLE */
    {500, __NR_prctl, EINVAL, {BETWEEN(0, 54, 0xffff)}},      /* PR_PAC_RESET_KEYS */
    {517, __NR_prctl, EINVAL, {IS(0, 0x53564d41)}},           /* PR_SET_VMA */
    {604, __NR_prctl, EINVAL, {IS(0, 0x41555856)}},           /* PR_GET_AUXV */
    {406, __NR_clone, EINVAL, {ANY_OF(0, 0x2000000)}},        /* CLONE_NEWCGROUP */
    {502, __NR_clone, EINVAL, {ANY_OF(0, 0x1000)}},           /* CLONE_PIDFD */
    {406, __NR_unshare, EINVAL, {ANY_OF(0, 0x2000000)}},
    {506, __NR_unshare, EINVAL, {ANY_OF(0, 0x80)}},           /* CLONE_NEWTIME */
    {504, __NR_waitid, EINVAL, {FROM(0, 3)}},                 /* P_PIDFD */
    {612, __NR_sched_setattr, 0, {{0}}},                      /* a time slice, which is ignored */

    {406, __NR_socket, EAFNOSUPPORT, {FROM(0, 41)}},          /* AF_KCM */
    {515, __NR_socket, EAFNOSUPPORT, {FROM(0, 45)}},          /* AF_MCTP */
    {506, __NR_socket, EINVAL, {BETWEEN(0, AF_INET, AF_INET6), FROM(2, 256)}}, /* IPPROTO_MPTCP */
    {414, __NR_sendto, EINVAL, {ANY_OF(3, 0x4000000)}},       /* MSG_ZEROCOPY */
    {414, __NR_sendmsg, EINVAL, {ANY_OF(2, 0x4000000)}},
    OPTIONS(311, SOL_SOCKET, 46, UINT32_MAX),                 /* SO_BUSY_POLL */
    OPTIONS(419, SOL_SOCKET, 61, UINT32_MAX),                 /* SO_TXTIME */
    OPTIONS(312, IPPROTO_TCP, 25, UINT32_MAX),                /* TCP_NOTSENT_LOWAT */
    OPTIONS(503, IPPROTO_TCP, 37, UINT32_MAX),                /* TCP_TX_DELAY, TCP_RTO_MAX_MS */
    OPTIONS(316, IPPROTO_UDP, 101, UINT32_MAX),               /* UDP_NO_CHECK6_TX */
    OPTIONS(500, IPPROTO_UDP, 104, UINT32_MAX),               /* UDP_GRO */
    OPTIONS(400, IPPROTO_IP, 23, 25),                         /* IP_CHECKSUM, .._NO_PORT */
    OPTIONS(509, IPPROTO_IP, 26, 26),                         /* IP_RECVERR_RFC4884 */
    OPTIONS(603, IPPROTO_IP, 51, 63),                         /* IP_LOCAL_PORT_RANGE */
    OPTIONS(317, IPPROTO_IPV6, 70, 70),                       /* IPV6_AUTOFLOWLABEL */
    OPTIONS(410, IPPROTO_IPV6, 77, 78),                       /* IPV6_RECVFRAGSIZE */
    OPTIONS(420, IPPROTO_IPV6, 29, 31),                       /* IPV6_MULTICAST_ALL */
    OPTIONS(402, 270, 8, UINT32_MAX),                         /* NETLINK_LISTEN_ALL_NSID */
    OPTIONS(420, 270, 12, UINT32_MAX),                        /* NETLINK_GET_STRICT_CHK */
    OPTIONS(413, 282, 0, UINT32_MAX),                         /* SOL_TLS */
    OPTIONS(516, 284, 0, UINT32_MAX),                         /* SOL_MPTCP */
};
/* clang-format on */

enum { condition_length = 4, rule_length = 3 + 2 * condition_length };

static struct sock_filter program[BPF_MAXINSNS];
static unsigned short length;

static void emit(uint16_t code, uint32_t value, uint8_t skip_if_true, uint8_t skip_if_false) {
    program[length++] = (struct sock_filter){code, skip_if_true, skip_if_false, value};
}

static void load(size_t offset) {
    emit(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

static void refuse(uint32_t error) {
    emit(BPF_RET, SECCOMP_RET_ERRNO | error, 0, 0);
}

static void add_rule(const struct Rule* rule) {
    const int last = length + rule_length - 1;
    load(offsetof(struct seccomp_data, nr));
    emit(BPF_JMP | BPF_JEQ, rule->call, 0, (uint8_t)(last - length));
    for (int index = 0; index < 2; ++index) {
        const struct Condition* condition = &rule->conditions[index];
        load(offsetof(struct seccomp_data, args) + sizeof(uint64_t) * condition->argument);
        emit(BPF_ALU | BPF_AND, condition->mask, 0, 0);
        emit(BPF_JMP | BPF_JGE, condition->low, 0, (uint8_t)(last - length));
        emit(BPF_JMP | BPF_JGT, condition->high, (uint8_t)(last - length), 0);
    }
    refuse(rule->error);
}

static int imitate(int version, uint32_t last_call) {
    load(offsetof(struct seccomp_data, arch));
    emit(BPF_JMP | BPF_JEQ, architecture, 1, 0);
    refuse(ENOSYS);
    load(offsetof(struct seccomp_data, nr));
    emit(BPF_JMP | BPF_JGT, last_call, 0, 1);
    refuse(ENOSYS);
    for (size_t index = 0; index < sizeof rules / sizeof *rules; ++index) {
        if (rules[index].since > version) add_rule(&rules[index]);
    }
    emit(BPF_RET, SECCOMP_RET_ALLOW, 0, 0);

    const struct sock_fprog filter = {length, program};
    return architecture != 0 && prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0;
}

int main(int argc, char** argv) {
    const int oldest = argc > 2 && strcmp(argv[1], "3.10") == 0;
    if (!oldest && !(argc > 2 && strcmp(argv[1], "4.18") == 0)) {
        fputs("usage: old-kernel 3.10|4.18 COMMAND...\n", stderr);
        return 2;
    }
    if (!(oldest ? imitate(310, last_call_of_3_10) : imitate(418, last_call_of_4_18))) {
        puts("SKIP: a seccomp filter cannot be installed on this machine");
        return 77;
    }
    execvp(argv[2], &argv[2]);
    perror(argv[2]);
    return 127;
}
