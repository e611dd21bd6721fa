/* Options are the agent's business (onlinetrace/agent/options.py). Signals, streams and the exit status stay
 * the application's, because this process becomes it. */
#include "run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char *const OFF[] = {"", "0", "no", "false", "off"};
static const char *const WITH_VALUE[] = {"--config", "--budget", "--output", "--interval", "--on-error",
                                         "--signature"};

static bool is_one_of(const char *word, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!strcasecmp(word, words[i])) return true;
    return false;
}

/* For when there is no agent to ask. */
static char **skip_options(char **argv) {
    for (argv++; *argv && **argv == '-'; argv++) {
        if (!strcmp(*argv, "--")) return argv + 1;
        if (is_one_of(*argv, WITH_VALUE, COUNT(WITH_VALUE)) && argv[1]) argv++;
    }
    return argv;
}

static int become(char **command) {
    if (!*command) {
        say("no program was named. Use: mpirun onlinetrace-run [OPTIONS] PROGRAM [ARGUMENTS]");
        return 2;
    }
    execvp(*command, command);
    int error = errno;
    say("cannot run %s: %s", *command, strerror(error));
    return error == ENOENT ? 127 : 126;
}

int main(int argc, char **argv) {
    const char *disable = getenv("ONLINETRACE_DISABLE");
    if (disable && !is_one_of(disable, OFF, COUNT(OFF))) return become(skip_options(argv));

    struct place place = find_place();
    struct answer answer;
    int link;
    const char *failure = knock(&place, argv, &answer, &link);
    if (failure) {
        say("rank %s runs untraced: %s.", place.rank, failure);
        return become(skip_options(argv));
    }
    bool is_help = answer.verdict == 'X' && answer.number == 0;
    int stream = is_help ? STDOUT_FILENO : STDERR_FILENO;
    if (stream != link) dprintf(stream, "%s", answer.text);
    close(link); /* tells the agent that the text is out */
    if (answer.verdict == 'X') return answer.number;
    for (char *setting = answer.settings; setting < answer.end; setting += strlen(setting) + 1) putenv(setting);
    return become(argv + (answer.number < argc ? answer.number : argc));
}
