/* The handler of server reflection, by which tools such as grpcurl learn the schema. */
#pragma once

#include "net/router.h"

/* Answers one message of the stream. */
void reflection_answer(struct exchange *exchange);
