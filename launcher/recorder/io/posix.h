/* The application's POSIX I/O and stdio. What MPI does inside its own calls is left out, and so is whatever is no
   file: sockets, pipes and devices. */
#pragma once

/* Makes the reads, writes and closes inside stdio pass through the recorder. */
void follow_stdio(void);
