// Stands for the verbs provider on a host whose RDMA device "devN" has the address 10.9.0.N.

#include <arpa/inet.h>
#include <dat2/dat_registry.h>
#include <dat2/udat.h>
#include <string.h>

static DAT_PROVIDER table;
static DAT_PROVIDER* adapter = &table;
static struct sockaddr_in address = {.sin_family = AF_INET};

static DAT_RETURN open_ia(DAT_NAME_PTR name, DAT_COUNT qlen, DAT_EVD_HANDLE* evd,
                          DAT_IA_HANDLE* ia) {
    (void)name, (void)qlen, (void)evd;
    *ia = &adapter;
    return address.sin_addr.s_addr ? DAT_SUCCESS : DAT_CLASS_ERROR | DAT_INVALID_ADDRESS;
}

static DAT_RETURN query_ia(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* evd, DAT_IA_ATTR_MASK ia_mask,
                           DAT_IA_ATTR* attributes, DAT_PROVIDER_ATTR_MASK provider_mask,
                           DAT_PROVIDER_ATTR* provider) {
    static DAT_NAMED_ATTR transport = {"DAPPLE_TRANSPORT", "verbs"};
    (void)ia, (void)evd, (void)ia_mask, (void)provider_mask;
    attributes->ia_address_ptr = (DAT_IA_ADDRESS_PTR)&address;
    provider->num_provider_specific_attr = 1;
    provider->provider_specific_attr = &transport;
    return DAT_SUCCESS;
}

static DAT_RETURN close_ia(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags) {
    (void)ia, (void)flags;
    return DAT_SUCCESS;
}

void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
    const char* device = strstr(instance_data, "dev");
    address.sin_addr.s_addr = device ? htonl(0x0A090000U + (unsigned)(device[3] - '0')) : 0;
    table.ia_open_func = open_ia;
    table.ia_query_func = query_ia;
    table.ia_close_func = close_ia;
    dat_registry_add_provider(&table, info);
}

void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    dat_registry_remove_provider(&table, info);
}
