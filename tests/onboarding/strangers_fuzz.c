/* What a stranger may write in X-Forwarded-For, or show as a token or an account's name. */
#include <stdlib.h>

#include "base/assert.h"
#include "net/edge.h"
#include "onboarding/policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct edge edge;
    struct error error;
    u128 peer, caller;
    ASSERT(edge_init(&edge, "10.0.0.0/8", NULL, &error));
    ASSERT(host_parse("10.0.0.1", 8, &peer) && host_parse("192.0.2.1", 9, &caller));

    /* Nothing changes who the caller is, once a proxy has added the address that it saw. */
    u128 host = peer;
    edge_follow(&edge, peer, (const char *)data, size, &host);
    struct buffer line = {0};
    buffer_append(&line, data, size);
    buffer_append_text(&line, ", 192.0.2.1, 10.0.0.2");
    edge_follow(&edge, peer, (const char *)line.data, line.size, &host);
    ASSERT(host == caller);

    char *text = strndup((const char *)data, size);
    struct applicant applicant = {.action = ACTION_LOGIN};
    char again[ACCOUNT_NAME_BYTES];
    if (policy_read_account(text, applicant.account)) {
        ASSERT(policy_read_account(applicant.account, again));
        ASSERT(strcmp(again, applicant.account) == 0);
    }
    policy_read_tokens(&(struct seal_secret){{1}}, &applicant, text, text);
    ASSERT((applicant.pass.expires_s | applicant.device.expires_s |
            applicant.known_device.expires_s) == 0);
    free(text);
    buffer_release(&line);
    edge_release(&edge);
    return 0;
}
