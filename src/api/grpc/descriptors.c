#include "api/grpc/descriptors.h"

#include <proto_descriptors.h>

/* Field numbers in google/protobuf/descriptor.proto. Every element has its name at 1. */
enum { NAME = 1, FILE_PACKAGE = 2 };

enum element { NOTHING, FILE_ELEMENT, MESSAGE, SERVICE, LEAF, ELEMENT_COUNT };

/* Which fields of an element hold named elements. */
enum { CHILD_NUMBERS = 9 };
static const enum element children[ELEMENT_COUNT][CHILD_NUMBERS] = {
    [FILE_ELEMENT] = {[4] = MESSAGE, [5] = LEAF /* enum */, [6] = SERVICE},
    [MESSAGE] =
        {[2] = LEAF /* field */, [3] = MESSAGE, [4] = LEAF /* enum */, [8] = LEAF /* oneof */},
    [SERVICE] = {[2] = LEAF /* method */},
};

static struct wire all_files(void)
{
    return (struct wire){proto_descriptors, (size_t)(proto_descriptors_end - proto_descriptors)};
}

/* What is left of `text` after one of an element's strings, or NULL if it does not start so. */
static const char *after_string(struct wire element, uint64_t number, const char *text)
{
    for (struct wire_field field; wire_read_field(&element, &field);) {
        if (field.number == number && field.type == WIRE_BYTES) {
            bool starts = strncmp(text, (const char *)field.bytes.next, field.bytes.left) == 0;
            return starts ? text + field.bytes.left : NULL;
        }
    }
    return NULL;
}

/* Whether `path`, such as ".Ledger.LookupAccounts", leads from this element to another. */
static bool contains(struct wire element, enum element kind, const char *path)
{
    if (path == NULL || path[0] != '.') {
        return false;
    }
    for (struct wire_field field; wire_read_field(&element, &field);) {
        enum element child = field.number < CHILD_NUMBERS ? children[kind][field.number] : NOTHING;
        const char *rest = child != NOTHING ? after_string(field.bytes, NAME, path + 1) : NULL;
        if (rest != NULL && (rest[0] == '\0' || contains(field.bytes, child, rest))) {
            return true;
        }
    }
    return false;
}

static bool is_named(struct wire file, const char *name)
{
    const char *rest = after_string(file, NAME, name);
    return rest != NULL && rest[0] == '\0';
}

static bool defines(struct wire file, const char *full_name)
{
    return contains(file, FILE_ELEMENT, after_string(file, FILE_PACKAGE, full_name));
}

static bool find(bool (*matches)(struct wire, const char *), const char *name, struct wire *file)
{
    struct wire files = all_files();
    for (struct wire_field field; wire_read_field(&files, &field);) {
        if (matches(field.bytes, name)) {
            *file = field.bytes;
            return true;
        }
    }
    return false;
}

bool descriptors_find_file(const char *name, struct wire *file)
{
    return find(is_named, name, file);
}

bool descriptors_find_symbol(const char *full_name, struct wire *file)
{
    return find(defines, full_name, file);
}
