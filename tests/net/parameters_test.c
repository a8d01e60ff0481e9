#include "net/parameters.h"

#include <stdlib.h>

#include "net/router.h"
#include "support/unit.h"

/* `expected` is the route and its parameters, or the error. */
static void check(const char *path, const char *query, const char *expected)
{
    struct router *router = router_create();
    const char *const paths[] = {"/w/{id}", "/w/{id}/holds/{hold}", "/w/all"};
    for (size_t i = 0; i < 3; i++) {
        router_add(router, &(struct route){ROUTE_HTTP, "GET", .path = paths[i]});
    }
    struct exchange exchange = {router_find(router, path, strlen(path)), path, .query = query};
    struct error outcome = {.message = "no route"};
    json_t *found = exchange.route ? exchange_parameters(&exchange, "limit q", &outcome) : NULL;
    if (found != NULL) {
        char *text = json_dumps(found, JSON_COMPACT);
        error_set(&outcome, "%s %s", exchange.route->path, text);
        free(text);
        json_decref(found);
    }
    router_destroy(router);
    assert_string_equal(outcome.message, expected);
}

TEST(a_parameter_is_one_whole_segment_and_an_exact_path_wins)
{
    check("/w/a%2Fb+c/holds/7", NULL, "/w/{id}/holds/{hold} {\"id\":\"a/b+c\",\"hold\":\"7\"}");
    check("/w/all", NULL, "/w/all {}");
    check("/w/", NULL, "no route");
    check("/w/1/", NULL, "no route");
    check("/w//holds/7", NULL, "no route");
}

TEST(a_query_is_decoded_as_forms_encode_it)
{
    check("/w/all", "q=S%C3%A3o+Paulo%26=&&limit", "/w/all {\"q\":\"São Paulo&=\",\"limit\":\"\"}");
    check("/w/all", "", "/w/all {}");
}

TEST(a_doubtful_parameter_is_refused)
{
    check("/w/1", "id=2", "unknown query parameter \"id\"; this route takes: limit q");
    check("/w/1", "q=1&q=2", "q is given twice");
    const char *const queries[] = {"q=%", "q=%4", "q=%zz", "q=%00", "q=%ff"};
    for (size_t i = 0; i < 5; i++) {
        check("/w/1", queries[i], "q must be percent-encoded UTF-8, without NUL");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_parameter_is_one_whole_segment_and_an_exact_path_wins),
        cmocka_unit_test(a_query_is_decoded_as_forms_encode_it),
        cmocka_unit_test(a_doubtful_parameter_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
