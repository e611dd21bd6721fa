/* Options are the agent's business (onlinetrace/agent/options.py), but see at_once.c. Signals, streams and the exit status stay
 * the application's, because this process becomes it. */
#include "run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char *const OFF[] = {"", "0", "no", "false", "off"};
static const char *const WITH_VALUE[] = {"--config", "--budget", "--overhead", "--output", "--interval",
                                         "--on-error", "--on-hang", "--signature", "--sampling", "--tag"};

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

/* Adds the rank to the recorder's setting: the agent gives all of a host's ranks one answer, and a rank without MPI has
   no other way to learn its number. The owner's digits are for the recorder to fill in. */
static char *with_rank(char *setting, const char *rank) {
    static const char name[] = "ONLINETRACE_RECORDER=";
    char *longer;
    if (strncmp(setting, name, strlen(name))) return setting;
    return asprintf(&longer, "%s;rank=%s;launched=%d;owner=%010d", setting, rank, (int)getpid(), 0) < 0 ? setting : longer;
}

int main(int argc, char **argv) {
    const char *disable = getenv("ONLINETRACE_DISABLE");
    if (disable && !is_one_of(disable, OFF, COUNT(OFF))) return become(skip_options(argv));

    struct place place = find_place();
    const char *foretold_ranks = getenv("ONLINETRACE_FORETELL");
    if (foretold_ranks) { /* `onlinetrace doctor` asks */
        place.local_size = foretold_ranks;
        const char *shortage = find_shortage(&place);
        print(STDOUT_FILENO, shortage ? shortage : "none");
        return 0;
    }
    struct answer answer;
    int link;
    const char *failure = handshake(&place, argv, &answer, &link);
    if (failure) {
        if (*failure) say("rank %s runs untraced: %s.", place.rank, failure);
        return become(skip_options(argv));
    }
    bool is_help = answer.verdict == 'X' && answer.number == 0;
    int stream = is_help ? STDOUT_FILENO : STDERR_FILENO;
    if (stream != link) print(stream, answer.text);
    close(link); /* tells the agent that the text is out */
    if (answer.verdict == 'X') return answer.number;
    for (char *setting = answer.settings; setting < answer.end; setting += strlen(setting) + 1)
        putenv(with_rank(setting, place.rank));
    return become(argv + (answer.number < argc ? answer.number : argc));
}
