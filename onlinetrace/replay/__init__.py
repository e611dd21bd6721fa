"""Replays a region's calls, as pure functions on arrays: waiting, the critical path and what-ifs."""
