/* Sees the signals that end a process, and changes nothing of what they do.

   Our handler comes first. It keeps the stack, puts the application's action back, and has the signal delivered again.
   So that handler, or the core file, finds the thread as it would untraced. Ours stays away until the application next
   sets the action, so a program that lives on its faults pays for only the first. The application never sees our
   handler, which steps aside for each of its calls of sigaction and signal. */
#pragma once

void watch_signals(void);

/* If another thread has met its end and only waits for the agent, this waits for it to end the process. It returns
   after about 11 s if that has not happened. Call it before an exit. */
void give_way_to_signal(void);
