// Stands for a program that publishes its adapter's address, and for one that calls it.
//
//   network-probe address            prints the address that the adapter publishes
//   network-probe ports COUNT        prints the qualifier, or the error, of so many PSPs
//   network-probe serve              prints "ADDRESS QUALIFIER", then the address of one caller
//   network-probe call ADDRESS PORT  succeeds if the server there echoes its private data

#include <dat2/udat.h>
#include <netdb.h>
#include <array>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr DAT_TIMEOUT patience = 30'000'000;

std::string name_of(DAT_RETURN result) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    dat_strerror(result, &type, &subtype);
    return type;
}

void insist(bool condition, const std::string& otherwise) {
    if (condition) return;
    std::cout << otherwise << '\n';
    std::exit(1);
}

void ok(DAT_RETURN result) {
    insist(result == DAT_SUCCESS, name_of(result));
}

std::string text_of(const sockaddr* address) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    return text.data();
}

class Probe {
public:
    Probe() {
        DAT_EVD_HANDLE async = nullptr;
        DAT_PZ_HANDLE pz = nullptr;
        // Programs open an adapter more than once, which must not repeat a warning.
        ok(dat_ia_open("probe", 8, &async, &ia_));
        ok(dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG));
        async = nullptr;
        ok(dat_ia_open("probe", 8, &async, &ia_));
        ok(dat_pz_create(ia_, &pz));
        ok(dat_evd_create(ia_, 8, nullptr, DAT_EVD_DEFAULT_FLAG, &evd_));
        ok(dat_ep_create(ia_, pz, evd_, evd_, evd_, nullptr, &ep_));
    }

    std::string address() const {
        DAT_IA_ATTR attributes{};
        ok(dat_ia_query(ia_, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr));
        return text_of(attributes.ia_address_ptr);
    }

    std::string listen() const {
        DAT_CONN_QUAL qualifier = 0;
        DAT_PSP_HANDLE psp = nullptr;
        const DAT_RETURN result =
            dat_psp_create_any(ia_, &qualifier, evd_, DAT_PSP_CONSUMER_FLAG, &psp);
        return result == DAT_SUCCESS ? std::to_string(qualifier) : name_of(result);
    }

    void serve() const {
        std::cout << address() << ' ' << listen() << '\n' << std::flush;
        DAT_CR_HANDLE cr = next(DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle;
        DAT_CR_PARAM request{};
        ok(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
        std::cout << text_of(request.remote_ia_address_ptr) << '\n';
        std::string data(static_cast<const char*>(request.private_data), request.private_data_size);
        ok(dat_cr_accept(cr, ep_, request.private_data_size, data.data()));
        next(DAT_CONNECTION_EVENT_ESTABLISHED);
        next(DAT_CONNECTION_EVENT_DISCONNECTED);
    }

    void call(const std::string& host, const std::string& port) const {
        const addrinfo hints{.ai_flags = AI_NUMERICHOST};
        addrinfo* server = nullptr;
        insist(getaddrinfo(host.c_str(), nullptr, &hints, &server) == 0, "no address");
        std::string data = "to " + host;
        ok(dat_ep_connect(ep_, server->ai_addr, std::stoul(port), patience,
                          static_cast<DAT_COUNT>(data.size()), data.data(), DAT_QOS_BEST_EFFORT,
                          DAT_CONNECT_DEFAULT_FLAG));
        freeaddrinfo(server);
        const auto reply = next(DAT_CONNECTION_EVENT_ESTABLISHED).connect_event_data;
        const std::string echo(static_cast<const char*>(reply.private_data),
                               reply.private_data_size);
        insist(echo == data, "wrong private data");
        ok(dat_ep_disconnect(ep_, DAT_CLOSE_GRACEFUL_FLAG));
    }

private:
    DAT_EVENT_DATA next(DAT_EVENT_NUMBER expected) const {
        DAT_EVENT event{};
        DAT_COUNT more = 0;
        ok(dat_evd_wait(evd_, patience, 1, &event, &more));
        const bool refused = event.event_number == DAT_CONNECTION_EVENT_NON_PEER_REJECTED;
        insist(event.event_number == expected,
               refused ? "refused" : "event " + std::to_string(event.event_number));
        return event.event_data;
    }

    DAT_IA_HANDLE ia_ = nullptr;
    DAT_EVD_HANDLE evd_ = nullptr;
    DAT_EP_HANDLE ep_ = nullptr;
};

} // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const Probe probe;
    if (words.at(0) == "address") {
        std::cout << probe.address() << '\n';
    } else if (words[0] == "ports") {
        for (int left = std::stoi(words.at(1)); left > 0; --left)
            std::cout << probe.listen() << '\n';
    } else if (words[0] == "serve") {
        probe.serve();
    } else {
        probe.call(words.at(1), words.at(2));
    }
}
