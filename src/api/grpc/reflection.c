#include "api/grpc/reflection.h"

#include <grpc/health/v1/health.pb-c.h>
#include <grpc/reflection/v1/reflection.pb-c.h>
#include <lastro/ledger/v1/ledger.pb-c.h>

#include "api/grpc/descriptors.h"
#include "api/grpc/message.h"
#include "base/memory.h"

#define ASKS(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##name
#define GIVES(name) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##name

typedef Grpc__Reflection__V1__ServerReflectionRequest reflection_request;
typedef Grpc__Reflection__V1__ServerReflectionResponse reflection_response;

static const ProtobufCServiceDescriptor *const services[] = {
    &grpc__health__v1__health__descriptor,
    &grpc__reflection__v1__server_reflection__descriptor,
    &lastro__ledger__v1__ledger__descriptor,
};

static void pack_services(struct exchange *exchange, reflection_response response)
{
    Grpc__Reflection__V1__ServiceResponse items[COUNT_OF(services)];
    Grpc__Reflection__V1__ServiceResponse *pointers[COUNT_OF(services)];
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        grpc__reflection__v1__service_response__init(&items[i]);
        items[i].name = (char *)services[i]->name;
        pointers[i] = &items[i];
    }
    Grpc__Reflection__V1__ListServiceResponse list;
    grpc__reflection__v1__list_service_response__init(&list);
    list.n_service = COUNT_OF(services);
    list.service = pointers;
    response.message_response_case = GIVES(LIST_SERVICES_RESPONSE);
    response.list_services_response = &list;
    message_pack(exchange, &response.base);
}

static void pack_file(struct exchange *exchange, reflection_response response, struct wire file)
{
    Grpc__Reflection__V1__FileDescriptorResponse files;
    grpc__reflection__v1__file_descriptor_response__init(&files);
    files.n_file_descriptor_proto = 1;
    files.file_descriptor_proto = &(ProtobufCBinaryData){file.left, (uint8_t *)file.next};
    response.message_response_case = GIVES(FILE_DESCRIPTOR_RESPONSE);
    response.file_descriptor_response = &files;
    message_pack(exchange, &response.base);
}

static void pack_no_extensions(struct exchange *exchange, reflection_response response)
{
    Grpc__Reflection__V1__ExtensionNumberResponse numbers;
    grpc__reflection__v1__extension_number_response__init(&numbers);
    numbers.base_type_name = response.original_request->all_extension_numbers_of_type;
    response.message_response_case = GIVES(ALL_EXTENSION_NUMBERS_RESPONSE);
    response.all_extension_numbers_response = &numbers;
    message_pack(exchange, &response.base);
}

static void pack_not_found(struct exchange *exchange, reflection_response response)
{
    Grpc__Reflection__V1__ErrorResponse error;
    grpc__reflection__v1__error_response__init(&error);
    error.error_code = GRPC_NOT_FOUND;
    error.error_message = "the schema has no such file, symbol or extension";
    response.message_response_case = GIVES(ERROR_RESPONSE);
    response.error_response = &error;
    message_pack(exchange, &response.base);
}

static void pack_answer(struct exchange *exchange, reflection_request *request)
{
    reflection_response response;
    grpc__reflection__v1__server_reflection_response__init(&response);
    response.valid_host = request->host;
    response.original_request = request;

    struct wire file;
    if (request->message_request_case == ASKS(LIST_SERVICES)) {
        pack_services(exchange, response);
    } else if ((request->message_request_case == ASKS(FILE_BY_FILENAME) &&
                descriptors_find_file(request->file_by_filename, &file)) ||
               (request->message_request_case == ASKS(FILE_CONTAINING_SYMBOL) &&
                descriptors_find_symbol(request->file_containing_symbol, &file))) {
        pack_file(exchange, response, file);
    } else if (request->message_request_case == ASKS(ALL_EXTENSION_NUMBERS_OF_TYPE) &&
               descriptors_find_symbol(request->all_extension_numbers_of_type, &file)) {
        pack_no_extensions(exchange, response);
    } else {
        pack_not_found(exchange, response);
    }
}

void reflection_answer(struct exchange *exchange)
{
    /* Not the exchange's arena, which would grow for as long as the stream lasts. */
    struct arena arena = {0};
    reflection_request *request = message_unpack(
        exchange, &grpc__reflection__v1__server_reflection_request__descriptor, &arena);
    if (request != NULL) {
        pack_answer(exchange, request);
        exchange_send_message(exchange);
    }
    arena_release(&arena);
}
