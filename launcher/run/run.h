/* onlinetrace-run asks its host's agent for the go-ahead, then becomes the application. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MESSAGE_BYTES 65536 /* as in onlinetrace/agent/rank_socket.py */

/* Where the launcher put this process. The texts are empty if it does not tell. */
struct place {
    char key[17]; /* the same on every host of this job, and on no other job */
    const char *rank, *size, *local_rank, *local_size;
};

/* The agent's answer; see onlinetrace/agent/handshake.py. */
struct answer {
    char verdict;
    int number;
    const char *text;
    char *settings, *end; /* NAME=VALUE strings, one after another */
};

/* place.c */
struct place find_place(void);

/* handshake.c: returns NULL, or why there is no answer, which is empty if another rank says it.
 * Leaves *link open if there is an answer. */
const char *handshake(const struct place *place, char **argv, struct answer *answer, int *link);

/* at_once.c */
int count_own_words(char **argv); /* before the command; or 0 if the agent must be asked */
/* As the agent would. Returns its length, or 0 if it does not fit. */
size_t write_default_answer(char *answer, size_t room, int own_words, const struct place *, const char *socket, pid_t supervisor);

/* limits.c */
long long ranks_here(const struct place *place);      /* at most */
const char *find_shortage(const struct place *place); /* NULL, or what the host's ranks cannot spare */
void raise_limits(void);

/* supervisor.c: returns NULL once it listens, or why the agent cannot start. */
const char *start_supervisor(int listener, int starting);

/* memory_watch.c */
void hear_of_memory(const char *message); /* from the agent; see onlinetrace/agent/process.py */
bool note_our_kill(void);                 /* one of our processes was killed; true if that was for lack of memory */
bool watch_memory(void);                  /* true while it wants to be called often */

/* spawn.c: the descriptors that the agent starts with. */
enum { LISTENER_FD = 3, STARTING_FD = 4, HEARTBEAT_FD = 5 };
pid_t spawn_agent(const char *program, int messages, int heartbeat);

/* system.c */
double seconds_now(void);
size_t read_text(const char *path, char *text, size_t size);
size_t read_proc(pid_t pid, const char *name, char *text, size_t size);
pid_t parent_of(pid_t pid); /* -1 if the process has ended, even if nobody has reaped it yet */
void close_from(int first);
void print(int stream, const char *text);
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The supervisor shares its stream with the application, so that cannot be made non-blocking. */
bool can_speak(void);
#define say_if_heard(...) (can_speak() ? say(__VA_ARGS__) : (void)0)
