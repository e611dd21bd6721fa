/* The connection to the host's agent. Nothing here waits, except `await_agent`. */
#pragma once

#include "system/base.h"

/* False if no agent of this user listens. */
bool connect_agent(void);

/* The same, for a provisional recording. Also false if another process of the job has one, or if this program has used
   up its TICKETS. */
bool connect_provisionally(const char *program);

/* Sends one message, with a descriptor unless that is -1. */
bool tell_agent(const char *message, int descriptor);

/* Waits for the agent's reply or its end, for a bounded time. */
void await_agent(int seconds);

void disconnect_agent(void);
