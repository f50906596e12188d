#include <dat2/dapple.h>
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "test/registry/stamps.hpp"

namespace mock {
namespace {

struct Table {
    DAT_PROVIDER provider;
    std::string manner;
};

struct Adapter {
    Table* table;
};

std::mutex mutex; // guards the next two
Calls calls;
std::map<std::pair<std::string, DAT_BOOLEAN>, Table> tables;
std::atomic<DAT_RETURN> result;
std::atomic<bool> asleep;
DAT_UINT32 next_event;
DAT_UINT32 next_state;

DAT_RETURN record(std::string call) {
    const std::lock_guard lock(mutex);
    calls.push_back(std::move(call));
    return result;
}

/// Shows the arguments of one call in turn, filling in those that are results.
class Arguments {
public:
    template <typename T>
    std::string operator()(T value) {
        if constexpr (std::is_same_v<T, DAT_COUNT>) count_ = value;
        if constexpr (std::is_pointer_v<T>)
            if (value) return follow(value);
        return show(value);
    }

private:
    template <typename T>
    static std::string follow(T* pointer) {
        if constexpr (requires(int visit) { each_field(*pointer, visit); }) {
            if constexpr (!std::is_const_v<T>) stamp(*pointer);
            return "out";
        }
        return show(pointer);
    }
    std::string follow(DAT_LMR_TRIPLET* list) const {
        std::string text;
        for (DAT_COUNT i = 0; i < count_; ++i) text += segment(list[i]);
        return text;
    }
    static std::string follow(const DAT_LMR_TRIPLET* one) { return segment(*one); }
    static std::string follow(const DAT_RMR_TRIPLET* one) { return segment(*one); }
    static std::string follow(const DAT_EP_ATTR* attr) { return "stamped" + unstamped(*attr); }
    static std::string follow(const DAT_EP_PARAM* param) { return "stamped" + unstamped(*param); }
    static std::string follow(const DAT_EVENT* event) {
        return show(event->event_number) + ":" + show(event->event_data.software_event_data);
    }
    static std::string follow(DAT_EP_STATE* state) {
        *state = static_cast<DAT_EP_STATE>(next_state);
        return "out";
    }
    static std::string follow(DAT_EP_PARAM* param) {
        stamp(*param);
        return follow(&param->ep_state);
    }
    static std::string follow(DAT_SRQ_PARAM* param) {
        stamp(*param);
        param->srq_state = static_cast<DAT_SRQ_STATE>(next_state);
        return "out";
    }
    static std::string follow(DAT_PROVIDER_ATTR* attr) {
        stamp(*attr);
        attr->completion_flags_supported = static_cast<DAT_COMPLETION_FLAGS>(0x3F);
        return "out";
    }
    static std::string follow(DAT_CNO_PARAM* param) {
        *param = {sample<void*>(1), static_cast<DAT_PROXY_TYPE>(next_state), {{sample<void*>(2)}}};
        return "out";
    }
    static std::string follow(DAT_EVENT* event) {
        *event = {static_cast<DAT_EVENT_NUMBER>(next_event), sample<void*>(7)};
        auto& dto = event->event_data.dto_completion_event_data;
        if (next_event == DAT_CONNECTION_REQUEST_EVENT) {
            stamp(event->event_data.cr_arrival_event_data);
        } else {
            stamp(dto);
            dto.status = static_cast<DAT_DTO_COMPLETION_STATUS>(next_state);
        }
        return "out";
    }
    template <typename Triplet>
    static std::string segment(const Triplet& triplet) {
        const auto [address, length, context] = triplet;
        return fmt::format("[{:#x}+{:#x} key {}]", address, length, context);
    }

    DAT_COUNT count_ = 0;
};

template <const char* const& name, typename... Args>
DAT_RETURN recorder(Args... args) {
    Arguments shown;
    return record(show_call(name, {shown(args)...}));
}

#define NAME(call) constexpr const char* call##_name = #call;
CALLS_OF_1_2(NAME)
CALLS_NEW_IN_2_0(NAME)

/// Out of line, because an asynchronous cancellation cannot unwind a frame with clean-ups.
[[gnu::noinline]] DAT_RETURN sleep_for_good() {
    asleep = true;
    for (;;) pause();
}

DAT_RETURN evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* event,
                    DAT_COUNT* remaining) {
    if (timeout == DAT_TIMEOUT_INFINITE) return sleep_for_good();
    return recorder<evd_wait_name>(evd, timeout, threshold, event, remaining);
}

template <DAT_BOOLEAN thread_safe>
DAT_RETURN ia_open(DAT_NAME_PTR name, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) {
    if (const DAT_RETURN refused = record(fmt::format("ia_open({})", name))) return refused;
    const std::lock_guard lock(mutex);
    *ia = new Adapter{&tables.at({name, thread_safe})};
    return DAT_SUCCESS;
}

/// Frees the adapter, as OFA's providers do.
DAT_RETURN ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    if (const DAT_RETURN refused = record(show_call("ia_close", {show(flags)}))) return refused;
    delete static_cast<Adapter*>(ia);
    return DAT_SUCCESS;
}

DAT_RETURN related(DAT_IA_HANDLE ia, DAT_NAME_PTR, DAT_BOOLEAN* answer) {
    const std::string& manner = static_cast<Adapter*>(ia)->table->manner;
    *answer = manner == "yes" ? DAT_TRUE : DAT_FALSE;
    return manner == "yes" || manner == "no" ? DAT_SUCCESS : DAT_NOT_IMPLEMENTED;
}

DAT_RETURN extension(DAT_HANDLE handle, DAT_EXTENDED_OP op, va_list args) {
    if (op == DAT_IB_OPEN_QUERY_OP)
        return ia_open<DAT_FALSE>(static_cast<DAT_NAME_PTR>(handle), 0, nullptr,
                                  va_arg(args, DAT_IA_HANDLE*));
    if (op == DAT_IB_CLOSE_QUERY_OP) return ia_close(handle, DAT_CLOSE_ABRUPT_FLAG);
    return record(show_call("extension", {show(op), show(va_arg(args, DAT_UINT64))}));
}

Table& table_for(const DAT_PROVIDER_INFO& info) {
    const std::lock_guard lock(mutex);
    return tables[{info.ia_name, info.is_thread_safe}];
}

} // namespace

void (*while_loading)();

Calls take_calls() {
    const std::lock_guard lock(mutex);
    return std::exchange(calls, {});
}

void answer(std::uint32_t value) {
    result = value;
}

void report(std::uint32_t event_number, std::uint32_t state) {
    next_event = event_number;
    next_state = state;
}

void await_sleeper() {
    while (!asleep.exchange(false)) std::this_thread::yield();
}

extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
    record(fmt::format("init({} u{}.{}{}, '{}', '{}')", info->ia_name, info->dapl_version_major,
                       info->dapl_version_minor, info->is_thread_safe ? " threadsafe" : "",
                       instance_data, dapple_registry_platform_data(info)));
    const std::string manner = instance_data;
    if (manner.starts_with("silent")) return;

    Table& table = table_for(*info);
    table = {{.ia_open_func = info->is_thread_safe ? ia_open<DAT_TRUE> : ia_open<DAT_FALSE>,
              .ia_close_func = ia_close},
             manner};
    if (manner != "empty") {
#define FILL(call) table.provider.call##_func = recorder<call##_name>;
        CALLS_OF_1_2(FILL)
        CALLS_NEW_IN_2_0(FILL)
        table.provider.evd_wait_func = evd_wait;
        table.provider.ia_ha_related_func = related;
        table.provider.handle_extendedop_func = extension;
    }
    dat_registry_add_provider(&table.provider, info);
}

extern "C" void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    record(fmt::format("fini({})", info->ia_name));
    Table& table = table_for(*info);
    if (table.manner != "untidy") dat_registry_remove_provider(&table.provider, info);
}

} // namespace mock
