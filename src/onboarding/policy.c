#include "onboarding/policy.h"

#include <ctype.h>
#include <string.h>

#include "base/assert.h"
#include "base/clock.h"
#include "base/memory.h"
#include "net/networks.h"

enum {
    /* For the whole life of a device token, a pass or a reset token. */
    TOKEN_TRIES = 5,
    TOKEN_LOGINS = 10,

    /* A minute's. The second stops an owner from multiplying the first by collecting tokens, or by
     * changing the password. */
    KNOWN_DEVICE_LOGINS = 10,
    KNOWN_ACCOUNT_LOGINS = 20,

    SITE_NETWORKS = 16, /* An IPv6 /48 gets the budgets of this many /64s. */
    VENUE_LOGINS_EACH = 4,
};

bool policy_read_account(const char *text, char account[static ACCOUNT_NAME_BYTES])
{
    text += strspn(text, " \t\r\n");
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1])) {
        length--;
    }
    if (length == 0 || length >= ACCOUNT_NAME_BYTES) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        account[i] = (char)tolower((unsigned char)text[i]);
    }
    account[length] = '\0';
    return true;
}

static struct digest account_digest(const struct seal_secret *secret, const char *account)
{
    return seal_digest(secret, "account", account, strlen(account));
}

void policy_read_tokens(const struct seal_secret *secret, struct applicant *applicant,
                        const char *device_token, const char *pass)
{
    /* No token helps to get another, or one would be worth any number. */
    if (applicant->action != ACTION_SIGNUP && applicant->action != ACTION_LOGIN) {
        return;
    }
    uint64_t now_ns = clock_wall_ns();
    seal_read(secret, SEAL_PASS, pass, now_ns, &applicant->pass);
    seal_read(secret, SEAL_DEVICE, device_token, now_ns, &applicant->device);
    struct claims known;
    if (applicant->action == ACTION_LOGIN &&
        seal_read(secret, SEAL_KNOWN_DEVICE, device_token, now_ns, &known)) {
        struct digest account = account_digest(secret, applicant->account);
        if (memcmp(&known.subject, &account, sizeof account) == 0) {
            applicant->known_device = known;
        }
    }
}

static bool is_present(const struct claims *claims)
{
    return claims->expires_s != 0;
}

void policy_write_known_device(const struct seal_secret *secret, const struct applicant *applicant,
                               uint32_t epoch, char text[static SEAL_TEXT_BYTES])
{
    struct claims claims = seal_new_claims(KNOWN_DEVICE_LIFETIME_S);
    claims.subject = account_digest(secret, applicant->account);
    claims.number = epoch;
    if (is_present(&applicant->known_device) && applicant->known_device.number == epoch) {
        claims.nonce = applicant->known_device.nonce;
    }
    seal_write(secret, SEAL_KNOWN_DEVICE, &claims, text);
}

u128 policy_network(u128 host)
{
    /* NAT64's well-known prefix holds the whole IPv4 internet. */
    if (host >> 32 == (u128)0x0064ff9b << 64) {
        return (u128)0xffff << 32 | (uint32_t)host;
    }
    return host_is_ipv4(host) ? host : host >> 64 << 64;
}

struct gcra_rule policy_per_minute(uint64_t count)
{
    ASSERT(count > 0);
    return (struct gcra_rule){(uint32_t)count, 60 * NS_PER_S / count};
}

struct planner {
    const struct settings *settings;
    const struct seal_secret *secret;
    struct plan *plan;
};

static struct bucket *add(const struct planner *planner, const char *name, const void *whose,
                          size_t size, struct gcra_rule rule)
{
    struct plan *plan = planner->plan;
    ASSERT(plan->count < COUNT_OF(plan->buckets));
    struct bucket *bucket = &plan->buckets[plan->count++];
    *bucket = (struct bucket){seal_digest(planner->secret, name, whose, size), name, .rule = rule};
    return bucket;
}

/* One that does not refill is a bucket whose clock stands still. */
static struct bucket *add_allowance(const struct planner *planner, const char *name,
                                    const void *whose, size_t size, uint32_t count,
                                    uint64_t ends_ns)
{
    struct bucket *bucket = add(planner, name, whose, size, (struct gcra_rule){count, 1});
    bucket->ends_ns = ends_ns;
    return bucket;
}

static struct bucket *add_for_token(const struct planner *planner, const char *name,
                                    const struct claims *token, uint32_t count)
{
    return add_allowance(planner, name, token, sizeof *token, count, token->expires_s * NS_PER_S);
}

static void add_failures(const struct planner *planner, const char *name,
                         const struct digest *whose)
{
    struct gcra_rule rule = policy_per_minute(planner->settings->limit_failures);
    rule.interval_ns *= 60;
    add(planner, name, whose, sizeof *whose, rule)->refunded_on = ENDING_SUCCEEDED;
}

static void plan_token(const struct planner *planner, enum public_action action,
                       const struct claims *token, bool is_pass)
{
    if (action == ACTION_LOGIN) {
        add_for_token(planner, is_pass ? "pass-logins" : "device-logins", token, TOKEN_LOGINS);
        return;
    }
    add_for_token(planner, is_pass ? "pass-signups" : "device-signups", token, TOKEN_TRIES);
    add_for_token(planner, is_pass ? "pass-accounts" : "device-accounts", token, 1)->refunded_on =
        ENDING_FAILED;
}

static void plan_network(const struct planner *planner, const struct applicant *applicant,
                         const struct standing *standing)
{
    const struct settings *settings = planner->settings;
    const struct {
        const char *network, *site, *venue;
        uint64_t per_minute;
        uint32_t per_person;
    } rows[ACTION_COUNT] =
        {
            [ACTION_DEVICE] = {"network-devices", "site-devices", "venue-devices",
                               settings->limit_devices, 1},
            [ACTION_SIGNUP] = {"network-signups", "site-signups", "venue-signups",
                               settings->limit_signups, 1},
            [ACTION_LOGIN] = {"network-logins", "site-logins", "venue-logins",
                              settings->limit_logins, VENUE_LOGINS_EACH},
        },
      *row = &rows[applicant->action];

    u128 network = policy_network(applicant->host);
    add(planner, row->network, &network, sizeof network, policy_per_minute(row->per_minute));
    if (!host_is_ipv4(network)) {
        u128 site = network >> 80;
        add(planner, row->site, &site, sizeof site,
            policy_per_minute(row->per_minute * SITE_NETWORKS));
    }
    planner->plan->own_end = planner->plan->count;
    for (uint32_t i = 0; i < standing->venue_count; i++) {
        const struct venue *venue = &standing->venues[i];
        add_allowance(planner, row->venue, &venue->id, sizeof venue->id,
                      venue->size * row->per_person, venue->ends_ns);
    }
}

void policy_plan(const struct settings *settings, const struct seal_secret *secret,
                 const struct applicant *applicant, const struct standing *standing,
                 struct plan *plan)
{
    const struct planner planner = {settings, secret, plan};
    const struct claims *known = &applicant->known_device;
    /* A new password makes strangers of all who knew the old one. */
    bool is_known = is_present(known) && known->number == standing->epoch;
    plan->count = plan->debited = 0;
    if (is_known) {
        add_failures(&planner, "device-failures", &known->nonce);
    } else if (applicant->action == ACTION_LOGIN) {
        struct digest account = account_digest(secret, applicant->account);
        add_failures(&planner, "account-failures", &account);
    }
    plan->account_end = plan->count;

    if (applicant->action == ACTION_RESET) {
        add_for_token(&planner, "reset-tries", &applicant->reset, TOKEN_TRIES);
    } else if (is_known) {
        add(&planner, "known-device-logins", &known->nonce, sizeof known->nonce,
            policy_per_minute(KNOWN_DEVICE_LOGINS));
        add(&planner, "known-account-logins", &known->subject, sizeof known->subject,
            policy_per_minute(KNOWN_ACCOUNT_LOGINS));
    } else if (standing->pass_is_live) {
        plan_token(&planner, applicant->action, &applicant->pass, true);
    } else if (is_present(&applicant->device)) {
        plan_token(&planner, applicant->action, &applicant->device, false);
    } else {
        plan_network(&planner, applicant, standing);
        return;
    }
    plan->own_end = plan->count;
}

struct verdict policy_verdict(const char *bucket, struct gcra_rule rule, struct gcra_step step)
{
    return (struct verdict){
        .bucket = bucket,
        .wait_ns = step.wait_ns,
        .quota = rule.burst,
        .window_s = (uint32_t)((rule.burst * rule.interval_ns + NS_PER_S / 2) / NS_PER_S),
        .remaining = step.remaining,
        .admitted = step.admitted,
    };
}

static struct gcra_step step_of(const struct bucket *bucket, uint64_t now_ns)
{
    if (bucket->ends_ns == 0) {
        return gcra_take(bucket->rule, bucket->cell->full_ns, now_ns);
    }
    struct gcra_step step = gcra_take(bucket->rule, bucket->cell->full_ns, 0);
    step.wait_ns = bucket->ends_ns > now_ns ? bucket->ends_ns - now_ns : 1;
    return step;
}

/* The refusal with the longest wait, or else the bucket with least left. */
static struct verdict weigh(const struct plan *plan, uint32_t start, uint32_t end, uint64_t now_ns)
{
    struct verdict worst = {.admitted = true, .remaining = UINT32_MAX};
    for (const struct bucket *bucket = plan->buckets + start; bucket < plan->buckets + end;
         bucket++) {
        struct gcra_step step = step_of(bucket, now_ns);
        if (step.admitted ? worst.admitted && step.remaining < worst.remaining
                          : worst.admitted || step.wait_ns > worst.wait_ns) {
            worst = policy_verdict(bucket->name, bucket->rule, step);
        }
    }
    return worst;
}

static void debit(struct plan *plan, uint32_t start, uint32_t end, uint64_t now_ns)
{
    for (uint32_t i = start; i < end; i++) {
        const struct bucket *bucket = &plan->buckets[i];
        struct cell *cell = bucket->cell;
        cell->full_ns = step_of(bucket, now_ns).full_ns;
        cell->expires_ns = bucket->ends_ns != 0 ? bucket->ends_ns : cell->full_ns;
        cell->changed = true;
        plan->debited |= 1U << i;
    }
}

struct verdict policy_decide(struct plan *plan, uint64_t now_ns)
{
    /* It is shown only when it refuses: others' failures on an account are not the caller's to
     * watch. */
    struct verdict verdict = weigh(plan, 0, plan->account_end, now_ns);
    if (!verdict.admitted) {
        verdict.by_account = true;
        return verdict;
    }
    uint32_t start = plan->account_end;
    uint32_t end = plan->own_end;
    verdict = weigh(plan, start, end, now_ns);
    for (uint32_t i = plan->own_end; !verdict.admitted && i < plan->count; i++) {
        struct verdict venue = weigh(plan, i, i + 1, now_ns);
        if (venue.admitted) {
            verdict = venue;
            start = i;
            end = i + 1;
        }
    }
    if (verdict.admitted) {
        debit(plan, 0, plan->account_end, now_ns);
        debit(plan, start, end, now_ns);
    }
    return verdict;
}

void policy_refund(const struct plan *plan, enum ending ending)
{
    for (uint32_t i = 0; i < plan->count; i++) {
        const struct bucket *bucket = &plan->buckets[i];
        bool is_due = ending == ENDING_UNTRIED ? (plan->debited >> i & 1) != 0
                                               : ending == bucket->refunded_on;
        if (is_due && bucket->cell->full_ns != 0) {
            bucket->cell->full_ns = gcra_refund(bucket->rule, bucket->cell->full_ns);
            bucket->cell->changed = true;
        }
    }
}
