#include <fmt/format.h>
#include <fmt/ranges.h>
#include <netdb.h>

#include <cstring>
#include <stdexcept>

#include "tools/command/commands.hpp"
#include "tools/command/survey.hpp"
#include "tools/perf/measure.hpp"

namespace dapple {
namespace {

/// One row of results. Its keys are the columns of every format.
Json row_of(const Measurement& result) {
    const Trial& trial = result.trial;
    const auto latency = [&](double Latency::*figure) {
        return result.latency ? Json((*result.latency).*figure) : Json();
    };
    return {{"test", test_names.at(std::size_t(trial.test))},
            {"op", operation_names.at(std::size_t(trial.operation))},
            {"wait", wait_names.at(std::size_t(trial.wait))},
            {"path", result.path},
            {"bytes", trial.size},
            {"count", trial.count},
            {"median_us", latency(&Latency::median_us)},
            {"p99_us", latency(&Latency::p99_us)},
            {"mean_us", latency(&Latency::mean_us)},
            {"mib_per_s", result.mib_per_second()},
            {"msgs_per_s", std::llround(result.messages_per_second())},
            {"p999_us", latency(&Latency::p999_us)}};
}

void print_line(const std::vector<std::string>& cells, Format format) {
    constexpr std::size_t words = 4; // the columns ahead of the numbers
    if (format == Format::csv) {
        fmt::print("{}\n", fmt::join(cells, ","));
    } else {
        fmt::print("{:<8} {:>10}\n", fmt::join(std::span(cells).first(words), " "),
                   fmt::join(std::span(cells).subspan(words), " "));
    }
    std::fflush(stdout);
}

void print_row(const Json& row, Format format, bool with_heading) {
    std::vector<std::string> heading, cells;
    for (const auto& [column, value] : row.items()) {
        heading.push_back(column);
        if (value.is_null()) {
            cells.emplace_back(format == Format::csv ? "" : "-");
        } else if (value.is_string()) {
            cells.push_back(value);
        } else {
            cells.push_back(fmt::format("{:.{}f}", double(value), value.is_number_float() ? 2 : 0));
        }
    }
    if (with_heading) print_line(heading, format);
    print_line(cells, format);
}

Service resolve(const std::string& host, std::uint16_t port, const Adapter& adapter) {
    const addrinfo hints{.ai_family = adapter.attributes().ia_address_ptr->sa_family,
                         .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found))
        throw std::runtime_error(fmt::format("cannot resolve {}: {}", host, gai_strerror(error)));
    Service service{.qualifier = port};
    std::memcpy(&service.address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return service;
}

/// Says so if `trial` is of datagrams that are longer than the adapter's MTU.
bool is_left_out(const Trial& trial, const Adapter& adapter) {
    if (trial.operation != Operation::datagram) return false;
    const std::string mtu = value_of(adapter.named_attributes(), "DAT_IB_TRANSPORT_MTU");
    if (mtu.empty() || trial.size <= std::stoul(mtu)) return false;
    fmt::print(stderr, "dapple: leaving out datagrams of {} bytes: the MTU is {}\n", trial.size,
               mtu);
    return true;
}

void run_trials(const PerfOptions& options, const Adapter& adapter, const Service& server) {
    Json rows = Json::array();
    for (const Trial& trial : options.trials) {
        if (is_left_out(trial, adapter)) continue;
        const Measurement result =
            options.seconds ? measure_for(adapter, server, trial,
                                          std::chrono::duration<double>(*options.seconds))
                            : measure(adapter, server, trial);
        if (!options.expected_path.empty() && result.path != options.expected_path) {
            dismiss(adapter, server);
            throw std::runtime_error(fmt::format("the connection's path is '{}', not '{}'",
                                                 result.path, options.expected_path));
        }
        rows.push_back(row_of(result));
        if (options.format != Format::json)
            print_row(rows.back(), options.format, rows.size() == 1);
    }
    dismiss(adapter, server);
    if (options.format == Format::json) fmt::print("{}\n", to_text(rows));
}

} // namespace

int perf(const PerfOptions& options) {
    const std::string name = options.adapter.empty() ? first_usable_adapter() : options.adapter;
    if (options.server) {
        const Adapter adapter(name);
        const Listener listener(adapter, options.port);
        fmt::print("listening on {} port {}\n", adapter.address(), listener.service().qualifier);
        std::fflush(stdout);
        serve(adapter, listener);
    } else if (!options.client_of.empty()) {
        const Adapter adapter(name);
        run_trials(options, adapter, resolve(options.client_of, options.port, adapter));
    } else {
        LocalServer server(name);
        run_trials(options, Adapter(name), server.service());
        server.join();
    }
    return 0;
}

} // namespace dapple
