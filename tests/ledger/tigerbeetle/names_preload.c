/* Resolves the host "replica.test" to the address in the file that REPLICA_ADDRESS_FILE names. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    char address[64] = "";
    if (name != NULL && strcmp(name, "replica.test") == 0) {
        FILE *file = fopen(getenv("REPLICA_ADDRESS_FILE"), "r");
        name = fgets(address, sizeof address, file);
        fclose(file);
        if (name == NULL) {
            return EAI_NONAME;
        }
    }
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(name, service, req, pai);
}
