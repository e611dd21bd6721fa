/* Options of the form NAME=NUMBER. */
#include <stdlib.h>
#include <string.h>

static int option(char **arguments, const char *name, int otherwise) {
    size_t length = strlen(name);
    for (arguments++; *arguments; arguments++)
        if (!strncmp(*arguments, name, length) && (*arguments)[length] == '=')
            return atoi(*arguments + length + 1);
    return otherwise;
}
