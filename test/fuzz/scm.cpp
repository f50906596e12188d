// The target for what a peer sends to an adapter with cm=socket.
#include "providers/verbs/scm/record.hpp"
#include "test/fuzz/target.hpp"

namespace dapple::test::fuzz {
namespace {

namespace scm = verbs::scm;

/// The size of the record that `input` begins with, found as bytes trickle in.
std::optional<std::size_t> find_record(Bytes input) {
    for (std::size_t have = 0; have <= input.size(); ++have) {
        const auto size = scm::record_size(input.first(have));
        if (!size) break;
        check(*size >= have && *size <= scm::max_record_size, "a record's size to be bounded");
        if (*size == have) return size;
    }
    return std::nullopt;
}

void run_scm(Bytes input) {
    while (const auto size = find_record(input)) {
        const Data bytes = Data() + input.first(*size); // so that a read beyond it is caught
        const scm::Record record = scm::decode(bytes);
        check(record.mtu >= 1 && record.mtu <= 5, "an MTU that verbs has");
        check(
            std::ranges::equal(record.private_data, Bytes(bytes).last(record.private_data.size())),
            "the consumer's data to end the record");

        const scm::RecordBytes written = scm::encode(record);
        const Bytes view(written.data(), written.size());
        check(find_record(view) == size, "a record to keep its size");
        const scm::Record again = scm::decode(view);
        const auto fields = [](const scm::Record& it) {
            return std::tie(it.kind, it.version, it.pair, it.read_depth, it.mtu, it.from_dapple,
                            it.private_data);
        };
        check(fields(again) == fields(record), "a record to survive being written out");
        input = input.subspan(*size);
    }
}

std::vector<Data> scm_seeds() {
    std::vector<Data> seeds;
    for (const U16 version : {6, 7, 8, 9}) {
        for (const U16 kind : {1, 2, 3, 4}) {
            scm::Record record{.kind = scm::Record::Kind{kind},
                               .version = version,
                               .pair = {.lid = 7, .number = 0x123456},
                               .read_depth = 4,
                               .mtu = 3};
            record.private_data.resize(kind == 1 ? scm::max_private_data : kind);
            const scm::RecordBytes bytes = scm::encode(record);
            seeds.push_back(Data() + Bytes(bytes.data(), bytes.size()) + hex("0009 0005 0000dead"));
        }
    }
    return seeds;
}

} // namespace

const FuzzTarget scm_target{"scm", run_scm, scm_seeds};

} // namespace dapple::test::fuzz
