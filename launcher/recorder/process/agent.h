/* The connection to the host's agent. Nothing here waits, except `await_agent`. */
#pragma once

#include "system/base.h"

/* False if no agent of this user listens. */
bool connect_agent(void);

/* Sends one message, with a descriptor unless that is -1. */
bool tell_agent(const char *message, int descriptor);

/* Waits for the agent's reply or its end, for a bounded time. */
void await_agent(int seconds);

void disconnect_agent(void);
