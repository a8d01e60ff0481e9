/* The rail's statement as a file: checked whole, then sent to the server a page at a time. */
#pragma once

#include "cli/client.h"

enum { STATEMENT_TARGET_BYTES = 96 };

/* Sends the file that the command's second word names and has it matched. Gives the upload's path.
 */
bool statement_file_send(struct client *client, const struct settings *settings,
                         char target[static STATEMENT_TARGET_BYTES], struct error *error);
