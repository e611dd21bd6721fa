/* The application's POSIX I/O and stdio. What MPI does inside its own calls is left out, and so is whatever is no
   file: sockets, pipes and devices. */
#pragma once

/* Has stdio's own reads, writes and closes pass through us. */
void follow_stdio(void);
