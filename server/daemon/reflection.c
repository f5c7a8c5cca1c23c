/* Serves the descriptors that protoc wrote at build time. The two versions of the reflection
 * protocol differ only in their names. */
#include "api/wire.h"
#include "server/daemon/standard.h"

#include <grpc/reflection/v1/reflection.pb-c.h>
#include <string.h>

/* The FileDescriptorSet at the path that the build gives. */
__asm__(".pushsection .rodata\n"
        "mw_descriptors: .incbin \"" MW_DESCRIPTORS "\"\n"
        "mw_descriptors_end: .popsection");
__attribute__((visibility("hidden"))) extern const uint8_t mw_descriptors[], mw_descriptors_end[];

/* Field numbers of descriptor.proto. */
enum {
    SET_FILE = 1,
    NAME = 1,
    PACKAGE = 2,
    DEPENDENCY = 3,
    MESSAGE = 4,
    ENUM = 5,
    SERVICE = 6
};
enum {
    FILES_MAX = 32
};

typedef Grpc__Reflection__V1__ServerReflectionRequest request;
typedef Grpc__Reflection__V1__ServerReflectionResponse response;
typedef Grpc__Reflection__V1__FileDescriptorResponse file_list;
#define ASKS(kind) GRPC__REFLECTION__V1__SERVER_REFLECTION_REQUEST__MESSAGE_REQUEST_##kind
#define GIVES(kind) GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__MESSAGE_RESPONSE_##kind

static const char *const services[] = {"milkweed.v1.Mesh", "grpc.health.v1.Health",
                                       "grpc.reflection.v1.ServerReflection",
                                       "grpc.reflection.v1alpha.ServerReflection"};
enum {
    SERVICE_COUNT = sizeof services / sizeof *services
};

/* Takes the next field with that number from the front of `message`. */
static bool next(mw_bytes *message, uint32_t number, mw_bytes *found) {
    for (mw_field field; mw_wire_read_field(message, &field);) {
        *found = field.bytes;
        if (field.number == number)
            return true;
    }
    return false;
}

/* If `name` starts with the message's field, as a whole part, moves it past that part. */
static bool take_part(mw_bytes *name, mw_bytes message, uint32_t number) {
    mw_bytes part;
    if (!next(&message, number, &part) || part.size > name->size || !part.size ||
        memcmp(name->data, part.data, part.size) != 0 ||
        (part.size < name->size && name->data[part.size] != '.'))
        return false;
    size_t length = part.size + (part.size < name->size);
    *name = (mw_bytes){name->data + length, name->size - length};
    return true;
}

static bool is_named(mw_bytes file, mw_bytes name) {
    return take_part(&name, file, NAME) && !name.size;
}

static bool declares(mw_bytes file, mw_bytes symbol) {
    if (!take_part(&symbol, file, PACKAGE))
        return false;
    for (mw_field field; mw_wire_read_field(&file, &field);)
        if (field.number >= MESSAGE && field.number <= SERVICE &&
            take_part(&symbol, field.bytes, NAME))
            return true;
    return false;
}

/* Adds the file that matches, and all that it imports. */
static void add_file(file_list *files, bool (*matches)(mw_bytes, mw_bytes), mw_bytes name) {
    mw_bytes set = {mw_descriptors, (size_t)(mw_descriptors_end - mw_descriptors)};
    mw_bytes file;
    do
        if (!next(&set, SET_FILE, &file))
            return;
    while (!matches(file, name));
    for (size_t i = 0; i < files->n_file_descriptor_proto; i++)
        if (files->file_descriptor_proto[i].data == file.data || i + 1 == FILES_MAX)
            return;
    files->file_descriptor_proto[files->n_file_descriptor_proto++] = mw_binary(file);
    for (mw_bytes import; next(&file, DEPENDENCY, &import);)
        add_file(files, is_named, import);
}

static void list_services(mw_stream *stream, response answer) {
    Grpc__Reflection__V1__ServiceResponse entries[SERVICE_COUNT];
    Grpc__Reflection__V1__ServiceResponse *pointers[SERVICE_COUNT];
    Grpc__Reflection__V1__ListServiceResponse list =
        GRPC__REFLECTION__V1__LIST_SERVICE_RESPONSE__INIT;
    for (list.service = pointers; list.n_service < SERVICE_COUNT; list.n_service++) {
        grpc__reflection__v1__service_response__init(pointers[list.n_service] =
                                                         &entries[list.n_service]);
        entries[list.n_service].name = (char *)services[list.n_service];
    }
    answer.message_response_case = GIVES(LIST_SERVICES_RESPONSE);
    answer.list_services_response = &list;
    mw_stream_send_message(stream, &answer.base);
}

static void find_files(mw_stream *stream, const request *asked, response answer) {
    ProtobufCBinaryData found[FILES_MAX];
    file_list files = GRPC__REFLECTION__V1__FILE_DESCRIPTOR_RESPONSE__INIT;
    files.file_descriptor_proto = found;
    bool by_name = asked->message_request_case == ASKS(FILE_BY_FILENAME);
    if (by_name || asked->message_request_case == ASKS(FILE_CONTAINING_SYMBOL)) {
        const char *name = by_name ? asked->file_by_filename : asked->file_containing_symbol;
        add_file(&files, by_name ? is_named : declares,
                 (mw_bytes){(const uint8_t *)name, strlen(name)});
    }
    Grpc__Reflection__V1__ErrorResponse error = GRPC__REFLECTION__V1__ERROR_RESPONSE__INIT;
    error.error_code = GRPC_STATUS_NOT_FOUND;
    error.error_message = "no such file, symbol or extension";
    if (files.n_file_descriptor_proto) {
        answer.message_response_case = GIVES(FILE_DESCRIPTOR_RESPONSE);
        answer.file_descriptor_response = &files;
    } else {
        answer.message_response_case = GIVES(ERROR_RESPONSE);
        answer.error_response = &error;
    }
    mw_stream_send_message(stream, &answer.base);
}

static void on_message(void *stream, mw_bytes message) {
    response answer = GRPC__REFLECTION__V1__SERVER_REFLECTION_RESPONSE__INIT;
    mw_arena arena;
    mw_error err;
    if (mw_decode(&grpc__reflection__v1__server_reflection_request__descriptor, message, &arena,
                  &answer.original_request, &err) != MW_OK)
        mw_stream_finish(stream, &err);
    else if (answer.original_request->message_request_case == ASKS(LIST_SERVICES))
        list_services(stream, answer);
    else
        find_files(stream, answer.original_request, answer);
    mw_arena_clear(&arena);
}

bool mw_reflection_accept(mw_stream *stream, const char *method) {
    static const mw_stream_handler handler = {.message = on_message, .throttled = true};
    if (strcmp(method, "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo") != 0 &&
        strcmp(method, "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo") != 0)
        return false;
    mw_stream_start(stream, &handler, stream);
    return true;
}
