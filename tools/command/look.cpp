#include "tools/command/look.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

#include "tools/command/descriptor.hpp"

namespace dapple {
namespace {

constexpr std::string_view socket_prefix = "dapple.stat.";
constexpr std::string_view census_end = "\nend\n";
constexpr std::size_t longest_census = std::size_t{1} << 29;
constexpr std::size_t longest_census_line = 4096;
constexpr std::chrono::seconds answer_time{5};
constexpr int poll_milliseconds = 100;

std::string process_file(pid_t process, const char* name) {
    std::ostringstream text;
    text << std::ifstream(fmt::format("/proc/{}/{}", process, name)).rdbuf();
    return text.str();
}

bool is_stopped(pid_t process) {
    const std::string status = process_file(process, "status");
    return mentions(status, "\nState:\tT") || mentions(status, "\nState:\tt");
}

/// Each adapter's socket, and the process that its name claims, in that one's own PID namespace.
std::multimap<pid_t, std::string> stat_sockets() {
    constexpr std::string_view listening = "00010000";
    std::ifstream table("/proc/self/net/unix");
    if (!table) throw std::system_error(errno, std::generic_category(), "/proc/self/net/unix");
    std::multimap<pid_t, std::string> sockets;
    for (std::string line; std::getline(table, line);) {
        const std::size_t start = line.find(fmt::format(" @{}", socket_prefix));
        if (start == line.npos || !mentions(line, listening)) continue;
        const std::string name = line.substr(start + 2);
        pid_t process = 0;
        std::from_chars(name.data() + socket_prefix.size(), name.data() + name.size(), process);
        sockets.emplace(process, name);
    }
    return sockets;
}

void read_fields(const std::vector<std::string>& fields, Json& object) {
    for (const std::string& field : fields) {
        const std::size_t mark = field.find_first_of(":=");
        if (mark == field.npos) continue;
        const std::string key = field.substr(0, mark);
        const std::string value = field.substr(mark + 1);
        if (object.contains(key)) continue;
        if (field[mark] == ':') {
            object[key] = value;
        } else if (value == "true" || value == "false") {
            object[key] = value == "true";
        } else {
            std::uint64_t amount = 0;
            std::from_chars(value.data(), value.data() + value.size(), amount);
            object[key] = amount;
        }
    }
}

void read_census(const std::string& census, Json& adapter) {
    Json lists;
    for (const char* list : {"connections", "evds", "srqs", "connection_requests", "hangs"})
        lists[list] = Json::array();
    for (const std::string& line : split(census, '\n')) {
        const std::vector<std::string> fields = split(line.substr(0, longest_census_line), '\t');
        const std::string list = fields.front() + 's';
        if (fields.front() == "adapter") read_fields(fields, adapter);
        if (lists.contains(list)) read_fields(fields, lists[list].emplace_back(Json::object()));
    }
    for (auto& [list, members] : lists.items()) adapter[list] = std::move(members);
}

/// One connection to an adapter's socket, until the census has come or will not.
class Visit {
public:
    Visit(std::string name, pid_t claimed) : name_(std::move(name)), process_(claimed) {
        sockaddr_un address{.sun_family = AF_UNIX};
        const std::size_t size = name_.copy(&address.sun_path[1], sizeof address.sun_path - 1);
        if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address),
                    socklen_t(offsetof(sockaddr_un, sun_path) + 1 + size)) != 0) {
            // Visits that it never took have filled its queue; or else the adapter has closed.
            exists_ = errno == EAGAIN;
            permitted_ = kill(process_, 0) == 0;
            give_up();
            return;
        }
        ucred owner{};
        socklen_t owner_size = sizeof owner;
        checked(getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &owner, &owner_size),
                "getsockopt");
        process_ = owner.pid;
        permitted_ = geteuid() == 0 || geteuid() == owner.uid;
    }

    pid_t process() const { return process_; }
    bool exists() const { return exists_; }
    bool is_permitted() const { return permitted_; }
    /// Negative once the visit is over.
    int descriptor() const { return socket_.get(); }

    void receive() {
        std::array<char, 1 << 16> space{};
        const ssize_t size = read(socket_.get(), space.data(), space.size());
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
        if (size > 0 && census_.empty()) time_ = std::chrono::steady_clock::now();
        if (size > 0) census_.append(space.data(), size);
        if (size <= 0 || census_.size() > longest_census) socket_ = Descriptor();
    }
    void give_up() {
        error_ = is_stopped(process_)
                     ? "the process is stopped, by a signal or a debugger, and so are its "
                       "connections; `kill -CONT` resumes it"
                     : "the process does not answer; it may be frozen, or at its limit of open "
                       "descriptors (ulimit -n)";
        socket_ = Descriptor();
    }

    Sighting result() const {
        std::string command = process_file(process_, "comm");
        if (command.ends_with('\n')) command.pop_back();
        Json adapter{{"pid", unsigned(process_)}, {"command", command}};
        if (census_.ends_with(census_end)) {
            read_census(census_, adapter);
        } else {
            adapter["error"] = error_;
        }
        return {name_, time_, std::move(adapter)};
    }

private:
    std::string name_;
    pid_t process_;
    Descriptor socket_{
        checked(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket")};
    bool exists_ = true;
    bool permitted_ = false;
    std::chrono::steady_clock::time_point time_;
    std::string census_;
    const char* error_ = "the process hung up; the adapter has closed, or this user may not look";
};

/// All at once, so that those which are silent share one wait.
void await_answers(std::vector<Visit>& visits) {
    const auto deadline = std::chrono::steady_clock::now() + answer_time;
    const auto is_open = [](const Visit& visit) { return visit.descriptor() >= 0; };
    std::vector<pollfd> watched(visits.size());
    while (std::ranges::any_of(visits, is_open)) {
        std::ranges::transform(visits, watched.begin(), [](const Visit& visit) {
            return pollfd{visit.descriptor(), POLLIN, 0};
        });
        const bool quiet = poll(watched.data(), watched.size(), poll_milliseconds) == 0;
        const auto now = std::chrono::steady_clock::now();
        // One that is still sending gets longer.
        const bool late = now > (quiet ? deadline : deadline + 4 * answer_time);
        for (std::size_t index = 0; index < visits.size(); ++index) {
            Visit& visit = visits[index];
            if (watched[index].revents != 0) visit.receive();
            if (is_open(visit) && (late || (quiet && is_stopped(visit.process())))) visit.give_up();
        }
    }
}

} // namespace

void approach(pid_t process) {
    if (kill(process, 0) != 0 && errno == ESRCH)
        throw std::runtime_error(fmt::format("there is no process {}", process));
    const std::string path = fmt::format("/proc/{}/ns/net", process);
    const Descriptor network(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat theirs {};
    struct stat ours {};
    // If that is not ours to know, the process may still be next to us.
    if (fstat(network.get(), &theirs) != 0 || ::stat("/proc/self/ns/net", &ours) != 0) return;
    if (theirs.st_ino == ours.st_ino || setns(network.get(), CLONE_NEWNET) == 0) return;
    throw std::runtime_error(
        fmt::format("process {} is in another network namespace ({}); run this there, or as root",
                    process, std::strerror(errno)));
}

std::vector<Sighting> look(std::optional<pid_t> process) {
    const auto sockets = stat_sockets();
    // In a container a process has another number, and only a visit tells which it is.
    const bool named = process && sockets.contains(*process);
    std::vector<Visit> visits;
    for (const auto& [claimed, name] : sockets) {
        if (named && claimed != process) continue;
        Visit visit(name, claimed);
        if (!visit.exists() || (process && visit.process() != process)) continue;
        if (visit.is_permitted()) {
            visits.push_back(std::move(visit));
        } else if (process) {
            throw std::runtime_error(fmt::format(
                "process {} is another user's; only that user and root may look", *process));
        }
    }
    await_answers(visits);
    std::vector<Sighting> sightings(visits.size());
    std::ranges::transform(visits, sightings.begin(), &Visit::result);
    return sightings;
}

} // namespace dapple
